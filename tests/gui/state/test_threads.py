import time

from PySide6.QtCore import QObject

from normlab.gui.state import threads
from normlab.gui.state.threads import Job


class Receiver(QObject):
    def __init__(self):
        super().__init__()
        self.reports = []

    def receive(self, report):
        self.reports.append(report)


def test_a_job_rests_while_the_window_is_busy_and_then_delivers_everything(qtbot, monkeypatch):
    monkeypatch.setattr(threads, "_TURN_SECONDS", -1)
    monkeypatch.setattr(threads, "_LONGEST_WAIT_SECONDS", 30)
    made, receiver = [], Receiver()

    def work():
        for item in range(5):
            made.append(item)
            yield item

    Job(work(), receiver.receive)
    time.sleep(0.05)  # The window handles no events meanwhile.
    assert len(made) <= 1
    qtbot.waitUntil(lambda: any(report.ended for report in receiver.reports))
    assert [item for report in receiver.reports for item in report.items] == [0, 1, 2, 3, 4]
