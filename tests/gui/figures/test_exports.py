"""Each format is read back with a reader of its own."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pypdf
import pytest
from PIL import Image, PngImagePlugin
from PySide6.QtCore import QSize
from PySide6.QtGui import QGuiApplication, QImage

from normlab.engine import sweep
from normlab.engine.base.pool import Pool
from normlab.engine.experiments.view import METRICS, PANELS, Export, View
from normlab.engine.formats.sources import load_experiment
from normlab.engine.studies.probe import probe
from normlab.engine.training.questions import question_of
from normlab.engine.training.race import finish
from normlab.gui.figures.catalogue import FIGURES
from normlab.gui.figures.exports import run_here, write_figure
from normlab.gui.figures.rendering import laid_out, painted_texts, pdf_bytes
from normlab.gui.figures.reruns import rerun_race
from normlab.gui.panels.export_dialog import SIZES, ExportDialog
from normlab.gui.plot_data import PlotData, ProbeResult
from tests.gui.driver import layout_faults, words_of
from tests.helpers import losses, read_csv, tiny

ODD = "<b>ö & ×</b>"
SMALL = Export(width=960, height=540)


@pytest.fixture(scope="module")
def data(qapp):
    runs = [{"name": ODD}, {"placement": "post"}]
    experiment = tiny(
        title=ODD, lr=1e-2, warmup=5, run=runs, sweep={"lr": [1e-3, 0.1], "depth": [1, 2]}
    )
    data = PlotData.of(experiment)
    data.race, _ = finish(rerun_race(experiment, [View()], Pool(1)))
    with ThreadPoolExecutor(1) as executor:
        data.sweep = sweep(experiment, executor)
    data.probe = ProbeResult(experiment, 4, list(probe(experiment)))
    return data


@pytest.mark.parametrize("seeds", [[0], [0, 1]])
def test_depth_speaks_of_bars_only_if_it_has_several_seeds(qapp, seeds):
    data = PlotData.of(experiment := tiny(sweep={"depth": [1], "seed": seeds}))
    data.probe = ProbeResult(experiment, 2 * len(seeds), list(probe(experiment)))
    figure = SimpleNamespace(data=data)
    assert ("Bars" in FIGURES["depth"].hint(figure)) == (len(seeds) > 1)


def written(name, data, path, export=SMALL):
    run_here(write_figure(name, data, export, path, Pool(1)))
    return path


def pixels(image):
    return np.asarray(image.convert("RGB"), float)


@pytest.mark.parametrize("name", [name for name in FIGURES if name != "heat-map"])
def test_a_pdf_has_text_and_no_bitmap(name, data, tmp_path):
    (page,) = pypdf.PdfReader(written(name, data, tmp_path / "a.pdf")).pages
    assert (ODD in " ".join(page.extract_text().split()), list(page.images)) == (True, [])


@pytest.mark.parametrize("name", ["train", "flow", "heat-map", "map"])
def test_an_svg_keeps_text_as_text_and_looks_like_the_png(name, data, tmp_path):
    svg, png = (written(name, data, tmp_path / f"a.{form}") for form in ("svg", "png"))
    texts = [each.text for each in ElementTree.parse(svg).iter("{http://www.w3.org/2000/svg}text")]
    assert any(ODD in text for text in texts)
    if not shutil.which("rsvg-convert"):
        pytest.skip("librsvg is not installed")
    subprocess.run(["rsvg-convert", "-w960", "-h540", "-o", tmp_path / "b.png", svg], check=True)
    ours, theirs = (pixels(Image.open(path).reduce(12)) for path in (png, tmp_path / "b.png"))
    assert np.abs(ours - theirs).mean() < 0.25 * (255 - ours).mean()


@pytest.mark.parametrize("name", FIGURES)
def test_every_svg_marks_a_right_to_left_title(name, data, tmp_path):
    svg = written(name, data, tmp_path / "a.svg", Export(width=640, height=360, title="עומק!"))
    assert ">\u200fעומק!\u200f<" in svg.read_text(encoding="utf-8")


@pytest.mark.rehearsal
@pytest.mark.parametrize("name", ["flow", "tokens", "map", "depth"])
def test_a_gif_moves_and_ends_on_the_still_figure(name, data, tmp_path):
    export = Export(width=640, height=360)
    clip, still = (
        Image.open(written(name, data, tmp_path / f"a.{form}", export)) for form in ("gif", "png")
    )
    first = pixels(clip)
    clip.seek(clip.n_frames - 1)
    assert (clip.n_frames >= 4, clip.info["loop"]) == (True, 0)
    assert np.abs(pixels(clip) - pixels(still)).mean() < 0.5 < np.abs(first - pixels(still)).mean()


@pytest.mark.parametrize(
    ("name", "panel"),
    [(name, panel) for name in FIGURES for panel in (PANELS if name == "tokens" else PANELS[:1])],
)
def test_every_figure_fits_a_paper_column(name, panel, data):
    """Only the Tokens view has panels."""
    shown = data.looking(show=FIGURES[name].show_in, panel=panel)
    if question_of(shown.view):
        shown.race, _ = finish(rerun_race(data.experiment, [shown.view], Pool(1)))
    else:
        shown.race = data.race
    with laid_out(name, shown, Export("", *SIZES["Paper column"])) as figure:
        assert ODD in words_of(figure)
        assert layout_faults(figure) == []


def test_a_png_resaved_by_other_programs_still_opens(data, tmp_path):
    original = load_experiment(path := written("train", data, tmp_path / "a.png"))
    QImage(str(path)).save(str(tmp_path / "qt.png"))
    (info := PngImagePlugin.PngInfo()).add_text(
        "normlab", Image.open(path).text["normlab"], zip=True
    )
    Image.open(path).save(tmp_path / "pillow.png", pnginfo=info)
    assert (
        load_experiment(tmp_path / "qt.png") == load_experiment(tmp_path / "pillow.png") == original
    )
    assert original.title == ODD


@pytest.mark.rehearsal
def test_the_dialogs_choices_are_previewed_used_carried_and_remembered(app, tmp_path):
    def choose(dialog):
        before = dialog.preview.pixmap().toImage()
        app.choose(dialog.preset, "Paper column")
        dialog.title.setText("Figure 2")
        dialog.steps.setText("5 to 30")
        dialog.curves["pre"].click()
        dialog.switches["caption"].click()
        app.until(lambda: dialog.preview.pixmap().toImage() != before)

    app.run()
    app.export(tmp_path / "a.png", choose)
    carried = load_experiment(tmp_path / "a.png")
    assert carried.export == Export("train", 1400, 1120, 44, "Figure 2", caption=False)
    assert (carried.view.hide, carried.view.steps, app.data.view, app.document.modified) == (
        ("pre",),
        (5, 30),
        View(),
        False,
    )
    app.export(tmp_path / "handout.pdf")
    (page,) = pypdf.PdfReader(tmp_path / "handout.pdf").pages
    assert (round(page.mediabox.width / 72, 1), "width" in page.extract_text()) == (3.5, False)


@pytest.mark.parametrize(
    ("name", "problem"),
    [("nowhere/a.png", "no folder"), ("a.jpg", "cannot write .jpg"), ("old.png", "exists")],
)
def test_the_dialog_names_a_problem_and_stays(app, tmp_path, name, problem):
    (tmp_path / "old.png").write_text("mine")
    app.press("Ctrl+E")
    app.activate(dialog := app.window.findChild(ExportDialog))
    app.type(dialog.file, str(tmp_path / name))
    assert (
        problem in dialog.problem.text(),
        dialog.isVisible(),
        (tmp_path / "old.png").read_text(),
    ) == (True, True, "mine")


@pytest.mark.parametrize("view", [{"steps": (20, 30)}, {"hide": ("pre", "post")}])
def test_the_dialog_accepts_its_own_defaults(app, tmp_path, view):
    app.step_to(3)
    app.workspace.look(**view)
    app.export(tmp_path / "a.png")
    assert load_experiment(tmp_path / "a.png").view == View(step=3)


def test_the_dialog_refuses_typed_steps_that_are_not_trained(app):
    app.step_to(3)
    app.press("Ctrl+E")
    app.activate(dialog := app.window.findChild(ExportDialog))
    app.type(dialog.steps, "20 to 30")
    assert (dialog.problem.text(), dialog.isVisible()) == ("only 3 steps have been trained", True)


def test_the_clipboard_gets_the_figure_at_the_chosen_size(app):
    app.window.preferences.export_width, app.window.preferences.export_height = 3840, 2160
    app.press("Ctrl+C")
    assert QGuiApplication.clipboard().image().size() == QSize(3840, 2160)
    QGuiApplication.clipboard().clear()


@pytest.fixture
def trained(app):
    app.window.preferences.export_width, app.window.preferences.export_height = 640, 360
    app.run()
    return app


@pytest.mark.rehearsal
def test_quitting_waits_for_export_all(trained, answer, tmp_path):
    (answer(tmp_path) / "steps.csv").write_text("mine")
    trained.press("Ctrl+Shift+E", "Ctrl+Q")
    assert "will quit when the export is done" in trained.message
    trained.until(lambda: not trained.window.isVisible())
    folder, each = (
        tmp_path / "normlab-export",
        {f"{k}-{m}" for k in ("profile", "heat-map") for m in METRICS},
    )
    assert {path.stem for path in folder.glob("*.png")} == {
        "loss",
        "inside",
        "flow",
        "signal",
        "blocks",
        *each,
    }
    assert (len(read_csv(folder / "diagnostics.csv")), (tmp_path / "steps.csv").read_text()) == (
        160,
        "mine",
    )
    assert losses(load_experiment(folder / "experiment.toml")) == trained.losses


def test_a_failed_or_cancelled_export_says_so(trained, answer, tmp_path):
    answer(tmp_path)
    trained.window.commands["export_all"].trigger()
    (tmp_path / "flow.png").mkdir()
    trained.exported()
    assert "is unfinished: cannot write" in trained.message
    assert "Exported" not in trained.window.toolbar.status.text()
    trained.press("Ctrl+Shift+E")
    trained.click(trained.window.toolbar.cancel)
    assert ("was cancelled" in trained.message, trained.window.exporter.busy) == (True, False)


def test_the_lectures_pdf_has_a_page_for_each_beat(app, answer, tmp_path):
    beats = [
        {"says": "It is *slow*.", "check": 'verdict("pre") == "slow"', "step": 5},
        {"says": "It explodes.", "check": 'verdict("pre") == "diverged"', "show": "tokens"},
    ]
    app.open(tiny(title=ODD, lesson={"question": "Well?"}, beat=beats))
    answer(tmp_path / "lecture.pdf")
    app.menu("File", "as PDF")
    app.exported()
    texts = [
        " ".join(page.extract_text().split())
        for page in pypdf.PdfReader(tmp_path / "lecture.pdf").pages
    ]
    assert [ODD in text for text in texts] == [True] * 3
    assert (
        "Well?" in texts[0],
        "slow" in texts[1],
        "explodes" in texts[2],
        "another way" in texts[2],
    ) == (True, True, False, True)


def test_bands_leave_the_axes_their_numbers(app):
    app.open(tiny(repeats=2, steps=10))
    app.run()
    with laid_out("train", app.data, export := Export()) as figure:
        pdf_bytes(figure, export)
        assert {"0", "10"} <= {*painted_texts(figure)}
