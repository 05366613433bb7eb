import pytest

from tests.gui.monkey import Monkey


@pytest.mark.rehearsal
def test_a_short_monkey_run(launch, tmp_path):
    monkey = Monkey(launch, tmp_path, seed=0)
    for _ in range(250):
        monkey.act()
    monkey.open_experiment()
    monkey.app.playback.single_step()
    monkey.app.until(lambda: monkey.app.data.step == 1)  # the worker still answers
    kinds = {"curves", "saves", "typed", "drafts", "returns", "what-ifs"}
    assert kinds <= {kind for kind, count in monkey.checks.items() if count}
