from PySide6.QtGui import QFont
from PySide6.QtWidgets import QWidget

from normlab.gui.window.main_window import MainWindow
from tests.gui.driver import spin


def test_the_first_window_has_our_size_of_type_and_not_the_systems(launch, qtbot, qapp):
    (systems := QFont()).setPointSize(7)
    qapp.setFont(systems)
    qtbot.addWidget(window := MainWindow())
    window.startup.restore()
    window.show()
    window.refresh()  # As at a launch, this comes before any event is handled.
    spin()
    sizes = [w.fontInfo().pixelSize() for w in window.findChildren(QWidget) if w.isVisible()]
    window.close()
    assert min(sizes) == 14
