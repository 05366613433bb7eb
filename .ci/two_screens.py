"""Presents on a laptop and a projector, under a real X server and window manager, with real keys.

xvfb-run -a -s '-screen 0 2944x1080x24 -noreset' python .ci/two_screens.py [FOLDER FOR SCREENSHOTS]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))  # for the tests' driver

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

from normlab.engine.formats.sources import resolve_source
from normlab.gui.desktop.system import start_qt
from tests.decks import FOUR_BY_THREE, WIDE, page_colour, write_deck
from tests.gui.driver import Driver, layout_faults, spin
from tests.helpers import tiny

PLUG_IN = "xrandr --setmonitor PROJ 1024/271x768/203+1920+0 none"
MIRROR = "xrandr --setmonitor PROJ 1920/508x1080/286+0+0 none"
# These are X keycodes, which name a key by where it lies.
KEY_1, KEY_2, KEY_6, AFTER_0, LAST_BELOW, NUM_LOCK, KEYPAD_2 = 10, 11, 15, 20, 61, 77, 88
MINUS_KEYS = {
    "fr": AFTER_0,
    "be": AFTER_0 + 1,
    "fr -variant mac": AFTER_0 + 1,
    "cz": LAST_BELOW,
    "de": LAST_BELOW,
    "us": AFTER_0,
}


def shell(*commands):
    for command in commands:
        subprocess.run(command.split(), check=True, stdout=subprocess.DEVNULL)


def photograph(name):
    for folder in sys.argv[1:]:
        spin(500)
        subprocess.run(["import", "-window", "root", f"{folder}/{name}.png"], check=True)


def dialogs_open_over(app, window):
    for key in ("ctrl+e", "F1", "ctrl+o"):
        app.activate(app.window.presenter.projector)
        seen = []

        def look(seen=seen):
            """From a timer, since a file dialog runs an event loop of its own."""
            if (dialog := QApplication.activeModalWidget()) and dialog.isActiveWindow():
                stack = subprocess.check_output(["xprop", "-root", "_NET_CLIENT_LIST_STACKING"])
                order = [int(each, 16) for each in stack.partition(b"#")[2].split(b",")]
                on_top = order.index(dialog.winId()) > order.index(window.winId())
                seen.append((dialog.parent() is window, dialog.screen().geometry(), on_top))
                dialog.reject()

        timer = QTimer(interval=100, timeout=look)
        timer.start()
        shell(f"xdotool key {key}")
        app.until(lambda seen=seen: seen, 10)
        timer.stop()
        assert seen == [(True, window.screen().geometry(), True)], (key, seen)


def type_on_other_layouts(app):
    def choose(keys, view):
        shell(f"xdotool key {keys}")
        app.until(lambda: app.data.view.show == view, 10)

    def rate():
        return app.workspace.experiment.plans[0].settings.lr

    app.open(tiny())  # Nothing runs, so the keys edit the rate that it starts with.
    for layout, minus in MINUS_KEYS.items():
        shell("xdotool key shift", f"setxkbmap {layout}")
        spin(200)
        before = rate()
        choose(KEY_6, "flow")
        choose(KEY_1, "train")
        if layout not in ("de", "us"):
            choose(f"shift+{KEY_6}", "flow")
        choose(f"{NUM_LOCK} {KEYPAD_2}", "tokens")
        shell(f"xdotool key {NUM_LOCK}")
        assert rate() == before, layout
        shell(f"xdotool key {minus}")
        app.until(lambda before=before: rate() < before, 10)
    shell("setxkbmap fr")
    field = app.field("lr")
    field.setFocus()
    field.selectAll()
    shell(f"xdotool key {KEY_6} {KEY_2} {AFTER_0}")
    app.until(lambda: field.text() == "-é)", 10)
    assert app.data.view.show == "tokens"
    shell("setxkbmap us")


def share_a_window(app):
    presenter = app.window.presenter
    app.menu("Lecture", "Present in a Window")
    app.activate(slides := presenter.projector)
    shell(f"wmctrl -ir {int(slides.winId())} -e 0,-1,-1,900,600")
    app.until(lambda: app.slide.width() * slides.devicePixelRatio() == 900, 10)
    dialogs_open_over(app, app.window)
    photograph("in-a-window")
    assert presenter.projector is slides and app.window.stage.notes
    shell(f"wmctrl -ic {int(slides.winId())}")
    app.until(lambda: not presenter.active, 10)


def click_on(widget, to_the_right=0):
    place = widget.mapToGlobal(widget.rect().center()) * widget.devicePixelRatio()
    shell(f"xdotool mousemove {place.x() + to_the_right} {place.y()} click 1")


def type_an_equation(app):
    """Its letters, digits and spaces are all shortcuts elsewhere in the window."""
    row, projector = app.window.stage.equations.rows[1], app.window.presenter.projector

    def enter(text):
        shell("xdotool key ctrl+a")
        subprocess.run(["xdotool", "type", text], check=True)
        shell("xdotool key Return")

    before = app.workspace.experiment
    click_on(row.field)
    enter("Norm(x + 0.3*G(x))")
    app.until(lambda: row.mistake.isVisible(), 10)
    photograph("mistake")
    assert app.workspace.experiment == before and not projector.message.text
    enter("Norm(x + 0.3*F(x))")
    app.until(lambda: app.data.race.experiment.plans[1].settings.wirings[0].branch == 0.3, 10)
    app.until(lambda: app.data.race.earlier and not app.playback.pending_until)
    photograph("equation")
    assert app.data.view.show == "lab" and not app.window.presenter.blanked
    was_playing = app.playback.playing
    shell("xdotool key space")
    app.until(lambda: app.playback.playing != was_playing, 10)


def steer_the_lab(app):
    """The class sees the lab, while the lecturer takes hold of its rate on the laptop."""
    presenter = app.window.presenter
    shell("xdotool key ctrl+1 F5")
    app.until(lambda: presenter.has_console and app.window.isMaximized(), 10)
    app.activate()
    shell("xdotool key space")
    app.until(lambda: app.data.step > 30)
    slider = app.window.stage.sliders.rows["lr"].slider
    assert (slider.screen().name(), presenter.projector.screen().name()) == ("LAPTOP", "PROJ")
    click_on(slider, to_the_right=60)
    app.until(lambda: app.workspace.experiment.plans[0].changes, 10)
    photograph("lab")
    assert app.data.view.show == "lab" and not layout_faults(app.slide)
    type_an_equation(app)
    shell("xdotool key ctrl+z ctrl+z ctrl+2 Escape")
    app.until(lambda: not presenter.active and app.window.isActiveWindow(), 10)


def present_a_deck(app, folder):
    """Pages and a lesson from one clicker, sharp on both screens, and a deck that goes missing."""
    deck = write_deck(folder / "deck.pdf", 3, (WIDE, FOUR_BY_THREE))
    talk = folder / "talk.toml"
    talk.write_text('lessons = ["deck.pdf#1-2", "why-care", "deck.pdf#3-"]')
    presenter, stage = app.window.presenter, app.window.stage

    def turn_to(number, keys):
        shell(f"xdotool key {keys}")
        app.until(lambda: presenter.has_console and app.window.isMaximized(), 10)
        for view in (presenter.projector.page_view, stage.page_view):
            app.until(lambda view=view: seen_on_screen(view) == page_colour(number), 10)
            app.until(lambda view=view: is_sharp(view), 10)

    app.drop(talk)
    turn_to(1, "F5")
    assert (stage.devicePixelRatio(), presenter.projector.devicePixelRatio()) == (1.5, 1)
    turn_to(2, "Next")
    photograph("page")
    shell("xdotool key Right")
    app.until(lambda: presenter.projector.slide.isVisible() and app.lecture.index == 0, 10)
    turn_to(3, "ctrl+Next")
    deck.unlink()
    app.until(lambda: "deck.pdf is missing" in stage.deck_problem.text, 10)
    photograph("missing-deck")
    assert not presenter.projector.message.text
    write_deck(deck, 4)
    app.until(lambda: not stage.deck_problem.text, 10)
    turn_to(4, "Next")
    shell("xdotool key Escape")
    app.until(lambda: not presenter.active and app.window.isActiveWindow(), 10)


def seen_on_screen(view):
    image = view.screen().grabWindow(view.window().winId()).toImage()
    middle = view.mapTo(view.window(), view.rect().center()) * view.devicePixelRatio()
    return image.pixelColor(middle).getRgb()[:3]


def is_sharp(view):
    spare = view.size() * view.devicePixelRatio() - view.image.size()
    return min(spare.width(), spare.height()) in (0, 1)


def present(app):
    presenter, lecture = app.window.presenter, app.lecture

    def slides_fill(name, console):
        def filled():
            projector = presenter.projector
            screen = projector and projector.screen()
            return screen and (screen.name(), projector.geometry(), presenter.has_console) == (
                name,
                screen.geometry(),
                console,
            )

        app.until(filled, 10)
        app.until(lambda: app.window.isActiveWindow() or presenter.projector.isActiveWindow(), 10)
        app.until(
            lambda: app.window.isVisible() and (not console or app.window.screen().name() != name),
            10,
        )
        if console:
            window = app.window
            app.until(
                lambda: window.isMaximized() and window.width() == window.screen().size().width(),
                10,
            )
        assert not layout_faults(app.slide)

    def click(key, beat):
        shell(f"xdotool key {key}")
        app.until(lambda: lecture.index == beat, 10)

    app.window.setGeometry(100, 60, 1000, 600)
    spin(500)
    at_the_desk = app.window.geometry()
    shell("xdotool key F5")
    slides_fill("PROJ", console=True)
    dialogs_open_over(app, app.window)
    for window in (app.window, presenter.projector):
        app.activate(window)
        for forward, back in (("Next", "Prior"), ("Right", "Left"), ("Down", "Up")):
            click(forward, 1)
            click(back, 0)
    for key, blanked in (("b", True), ("period", False)):
        shell(f"xdotool key {key}")
        app.until(lambda blanked=blanked: presenter.blanked == blanked, 10)
    assert not app.document.modified

    for name in ("LAPTOP", "PROJ"):
        shell("xdotool key ctrl+shift+Return")
        slides_fill(name, console=True)
    shell("xdotool key Escape")
    app.until(lambda: app.window.geometry() == at_the_desk and app.window.isActiveWindow(), 10)
    shell("xdotool key F5")
    slides_fill("PROJ", console=True)
    app.playback.set_pace("Slow motion")  # so that the run outlasts the unplugging
    for beat in range(1, len(lecture.slides)):
        click("Next", beat)
    app.until(lambda: app.data.step > 10)
    photograph("two-screens")

    shell("xrandr --delmonitor PROJ", "xrandr --output screen --off --fb 1920x1080")
    slides_fill("LAPTOP", console=False)
    step = app.data.step
    app.until(lambda: app.data.step > step + 5)
    shell("xdotool key F9")
    app.until(lambda: presenter.projector.sidebar, 10)
    photograph("unplugged")

    shell(f"wmctrl -ir {int(presenter.projector.winId())} -b remove,fullscreen")
    app.until(lambda: not presenter.active and app.window.isActiveWindow(), 10)
    shell("xdotool key F5")
    slides_fill("LAPTOP", console=False)
    dialogs_open_over(app, presenter.projector)

    alone = presenter.projector
    shell(MIRROR, "xrandr --fb 1921x1080")  # Qt looks at the monitors again when the size changes.
    app.until(lambda: len(QApplication.screens()) == 2 and presenter.projector is not alone, 10)
    app.activate(mirrored := presenter.projector)
    shell("xdotool key ctrl+shift+Return F9")
    app.until(lambda: mirrored.sidebar and mirrored.sidebar.isVisible(), 10)
    assert presenter.projector is mirrored and not presenter.has_console
    photograph("mirrored")
    shell("xdotool key Escape")
    app.until(lambda: not presenter.active and app.window.isActiveWindow(), 10)


def main():
    faults = []
    sys.excepthook = lambda *fault: (faults.append(fault), sys.__excepthook__(*fault))
    shell("xrandr --setmonitor *LAPTOP 1920/508x1080/286+0+0 screen", PLUG_IN)
    with tempfile.TemporaryDirectory() as home, subprocess.Popen(["openbox"]) as manager:
        os.environ.update(
            NORMLAB_HOME=home, QT_QPA_PLATFORM="xcb", QT_SCREEN_SCALE_FACTORS="LAPTOP=1.5;PROJ=1"
        )
        try:
            while b"window id" not in subprocess.check_output(
                ["xprop", "-root", "_NET_SUPPORTING_WM_CHECK"]
            ):
                assert manager.poll() is None
            start_qt(window=True)
            app = Driver(resolve_source("why-care"))
            try:
                present_a_deck(app, Path(home))
                app.opener.start_lecture(resolve_source("post-to-pre-norm"))
                steer_the_lab(app)
                present(app)
                share_a_window(app)
                app.activate()
                type_on_other_layouts(app)
            finally:
                app.close()
        finally:
            manager.terminate()
    assert not faults


if __name__ == "__main__":
    main()
