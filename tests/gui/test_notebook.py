import io
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from normlab import engine, gui, main
from normlab.engine.experiments.view import VIEWS, Work, file_stem
from normlab.engine.training.run import Run
from tests.helpers import ROOT, tiny

SMALL = {"width": 640, "height": 360}
EXPERIMENT = tiny(steps=12, repeats=2, sweep={"lr": [1e-3, 1e-2], "depth": [1, 2]})


@pytest.fixture(scope="module")
def result(qapp):
    return engine.run(EXPERIMENT, diagnostics=True)


@pytest.fixture(scope="module")
def swept(qapp):
    with ThreadPoolExecutor(1) as executor:
        return engine.sweep(EXPERIMENT, executor)


def pixels(png):
    return Image.open(io.BytesIO(png)).tobytes()


@pytest.mark.parametrize("view", VIEWS)
def test_every_view_is_drawn_without_training(view, result, swept, monkeypatch, tmp_path):
    if VIEWS[view].work is not Work.NONE:  # the textbook's chart runs its script
        monkeypatch.setattr(Run, "advance", lambda *_, **__: pytest.fail("it trained again"))
    figure = gui.figure(swept if VIEWS[view].work is Work.SWEEP else result, view, **SMALL)
    (path := tmp_path / "a.png").write_bytes(figure._repr_png_())
    assert (engine.load_experiment(path).view.show, Image.open(path).size) == (view, (640, 360))


@pytest.mark.parametrize("view", ["train", "tokens", "drop", "sublayer"])
def test_a_figure_is_the_one_that_the_command_draws(view, result, tmp_path):
    gui.figure(result, view, **SMALL).save(path := tmp_path / "mine.png")
    assert main.main(["run", str(path), "--out", str(tmp_path), "--jobs", "1"]) == 0
    assert pixels(path.read_bytes()) == pixels((tmp_path / f"{file_stem(view)}.png").read_bytes())


def test_missing_diagnostics_are_measured(result):
    def drawn(source, step):
        return pixels(gui.figure(source, "signal", step=step, **SMALL)._repr_png_())

    assert drawn(engine.run(EXPERIMENT), 5) == drawn(result, 5) != drawn(result, 6)


def test_an_earlier_model_is_asked_as_it_was_then(result):
    def drawn(source, **keys):
        return pixels(gui.figure(source, "drop", caption=False, **keys, **SMALL)._repr_png_())

    shorter = engine.run(EXPERIMENT.overridden({"steps": 5}))
    assert drawn(result, step=5) == drawn(shorter) != drawn(result)


def test_saving_follows_the_ending(result, tmp_path):
    figure = gui.figure(result, **SMALL)
    for name, start in (("new/a.PDF", b"%PDF"), ("a.svg", b"<?xml")):
        figure.save(str(tmp_path / name))
        assert (tmp_path / name).read_bytes().startswith(start)
    with pytest.raises(engine.InputError, match=r"\.png, \.pdf"):
        figure.save(tmp_path / "a.jpg")


@pytest.mark.parametrize(
    ("view", "keys", "cause"),
    [
        ("signl", {}, 'did you mean "signal"'),
        ("map", {}, "engine.sweep"),
        ("train", {"stepp": 1}, 'did you mean "step"'),
        ("train", {"step": 13}, "past the last, 12"),
        ("train", {"step": 5, "cursor": 5}, "cursor must be below 5"),
        ("train", {"hide": ["pots"]}, 'unknown run "pots"'),
        ("train", {"width": 5}, "width must be"),
        ("tokens", {"prompt": "Q"}, "latin capital letter q"),
    ],
)
def test_bad_input_names_the_cause(result, view, keys, cause):
    with pytest.raises(engine.InputError, match=cause):
        gui.figure(result, view, **keys)


def test_an_axis_that_the_sweep_lacks_is_named(swept):
    with pytest.raises(engine.InputError, match='axis of this sweep "batch"'):
        gui.figure(swept, "map", x="batch", y="depth")


def test_another_thread_is_refused(result):
    with ThreadPoolExecutor(1) as executor, pytest.raises(engine.InputError, match="main thread"):
        executor.submit(gui.figure, result).result()


@pytest.mark.rehearsal
def test_qt_loads_at_the_first_figure_and_needs_no_display():
    code = """
import os, sys
from normlab import engine, gui
result = engine.run(engine.build_experiment(steps=1))
print("PySide6" in sys.modules, gui.figure(result)._repr_png_()[1:4], os.getenv("QT_QPA_PLATFORM"))
if sys.platform != "linux":  # Elsewhere the application is a real one, and stays.
    sys.exit()
first = gui.figure(result)._repr_png_()
from PySide6.QtWidgets import QApplication
own = QApplication(["mine", "-platform", "minimal"])
print(own.platformName())
own.shutdown()
print(gui.figure(result)._repr_png_() == first)
"""
    display = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    env = {key: value for key, value in os.environ.items() if key not in display}
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, env=env, text=True)
    with_its_own = ["minimal", "True"] if sys.platform == "linux" else []
    assert printed.split() == ["False", "b'PNG'", "None", *with_its_own]
