"""Getting the released models, from the commands and from the window."""

import pytest
from pypdf import PdfReader

from normlab import main
from normlab.engine.pretrained.download import files_to_fetch
from normlab.engine.pretrained.folder import WEIGHTS
from normlab.engine.pretrained.releases import RELEASES, is_downloaded, place_of
from normlab.gui.terminal import download
from tests.helpers import TINY_TOML
from tests.hub import PART, damage

BEAT = """[[beat]]\nsays = "So."\nstep = 2\ncheck = 'loss("it") > 0'\n"""


@pytest.fixture
def lecture(tmp_path):
    (folder := tmp_path / "lecture").mkdir()
    real = 'pretrained = "gpt2"\nsteps = 2\n'
    for name, text in {"1-first": TINY_TOML, "2-real": real, "3-last": TINY_TOML}.items():
        runs = 'run = [{ name = "it" }]'
        (folder / f"{name}.toml").write_text(f'title = "{name}"\n{runs}\n{text}{BEAT}')
    return folder


@pytest.fixture
def call(qapp, capsys):
    return lambda *words: (main.main(list(map(str, words))), *capsys.readouterr())


def test_the_command_gets_what_the_lectures_use_and_only_once(hub, call, lecture, monkeypatch):
    monkeypatch.setattr(download, "find_lessons", lambda _: sorted(lecture.iterdir()))
    status, out, notes = call("download")
    assert (status, "GPT-2 is ready" in out, "downloading GPT-2 (1 MB)" in notes) == (0, True, True)
    assert (call("download", "GPT-2"), len(hub.asked)) == ((0, out, ""), 3)
    assert call("download", "bert")[::2] == (
        2,
        'normlab: unknown model "bert"; there are gpt1, gpt2\n',
    )
    hub.status = 403
    status, _, notes = call("download", "gpt1")
    assert (status, "refused to give GPT-1" in notes) == (3, True)


@pytest.mark.parametrize("command", ["run", "probe"])
def test_a_command_fetches_what_it_needs(hub, call, lecture, tmp_path, command):
    grid = "[sweep]\nlr = [1e-4]\ndepth = [2]\n" if command != "run" else ""
    (path := lecture / "2-real.toml").write_text(path.read_text() + grid)
    jobs = ["--jobs", 1] if command != "probe" else []
    status, _, notes = call(command, path, "--out", tmp_path / "out", *jobs)
    assert (status, "downloading GPT-2" in notes, is_downloaded("gpt1")) == (0, True, False), notes


def test_a_sweep_fetches_the_models_on_its_axis_before_it_trains(hub, call, tmp_path):
    """It stops at the folder, since a worker would not take the tiny files for the releases."""
    (path := tmp_path / "a.toml").write_text('steps = 2\n[sweep]\npretrained = ["gpt1", "gpt2"]')
    (tmp_path / "taken").touch()
    _, _, notes = call("sweep", path, "--out", tmp_path / "taken" / "out")
    assert ("downloading GPT-1 and GPT-2" in notes, files_to_fetch(RELEASES)) == (True, []), notes


def test_a_lesson_without_its_models_is_skipped_unless_it_is_named(hub, call, lecture, tmp_path):
    options = "--check", "--seeds", 0, "--jobs", 1
    status, out, notes = call("lessons", lecture, *options, "--pdf", tmp_path / "a.pdf")
    assert (status, "real  ok" in out, "last  ok" in out, hub.asked) == (0, False, True, [])
    assert "skipping real, which needs GPT-2; run `normlab download gpt2`" in notes
    status, out, _ = call("lessons", lecture / "2-real.toml", *options)
    assert (status, "real  ok" in out) == (0, True)


def banner(app):
    app.window.refresh()
    return app.window.stage.download.text


def choose(app, text):
    app.window.refresh()
    buttons = [*app.window.stage.download.buttons, *app.window.stage.state.buttons]
    app.click(next(each for each in buttons if each.text() == text))


def test_the_window_asks_cancels_resumes_and_goes_on(hub, launch, lecture):
    app, hub.troubles = launch(lecture / "2-real.toml"), ["stall"]
    app.press("Space")
    assert f"Get GPT-2 from 127.0.0.1:{hub.server_port} (1 MB)?" in banner(app)
    assert (hub.asked, app.state) == ([], "")
    choose(app, "Download")
    downloads, release = app.workspace.downloads, RELEASES["gpt2"]
    app.until(lambda: downloads.progress.done == release.size - release.files[WEIGHTS].size + PART)
    assert banner(app).startswith("Downloading GPT-2")
    choose(app, "Cancel")
    assert "stopped at" in banner(app)
    choose(app, "Resume")
    app.until(lambda: app.data.race.step == 2)
    assert (banner(app), app.state, hub.asked[-1]) == ("", "", (WEIGHTS, PART))


def test_it_asks_once_and_says_why_a_download_failed(hub, launch, lecture):
    app, hub.status = launch(lecture / "2-real.toml"), 403
    choose(app, "Not now")
    app.press("Space")
    assert (banner(app), "GPT-2 is not on this computer" in app.state) == ("", True)
    choose(app, "Download…")
    choose(app, "Download")
    app.until(lambda: "refused to give" in banner(app))
    hub.status = None
    choose(app, "Try again")
    app.until(lambda: app.data.race.step == 2)


def test_the_window_offers_to_mend_damaged_weights(hub, launch, lecture):
    download.fetch(["gpt2"])
    damage(place_of("gpt2", WEIGHTS))
    (app := launch(lecture / "2-real.toml")).press("Space")
    app.until(lambda: "is damaged" in banner(app))
    choose(app, "Download")
    app.until(lambda: not app.workspace.downloads.names)
    assert (app.playback.problem, files_to_fetch(["gpt2"])) == ("", [])


def test_quitting_does_not_wait_for_a_stalled_download(hub, app):
    hub.troubles = ["stall"]
    app.menu("Lecture", "Download GPT-1 and GPT-2")
    choose(app, "Download")
    app.until(lambda: (WEIGHTS, 0) in hub.asked)
    assert app.window.close()  # and the fixture fails if a thread of the window's is left


@pytest.mark.rehearsal
def test_the_clicker_goes_on_without_the_lesson_until_its_models_are_here(hub, launch, lecture):
    (app := launch(lecture)).press("F5")
    app.until(lambda: app.workspace.downloads.names == ["gpt2"])
    assert app.up_next.in_words() == "Lesson: 3-last (Left out for want of GPT-2: 2-real.)"
    app.advance()
    app.advance()
    assert app.slide.script.title == "3-last"
    app.until(lambda: app.slide.script.number == 2)
    assert app.window.presenter.projector.message.text == ""
    app.press("PgUp", "Esc")
    assert app.slide.script.title == "1-first"
    assert "This lecture goes on without" in banner(app)
    choose(app, "Download")
    app.until(lambda: not banner(app))
    app.activate()
    app.advance()
    assert (app.slide.script.title, app.slide.script.page.text) == ("2-real", "So.")


def test_the_windows_pdf_leaves_the_lesson_out(hub, launch, lecture, answer, tmp_path):
    app, path = launch(lecture), answer(tmp_path / "a.pdf")
    app.menu("File", "Export the Lecture")
    app.exported()
    assert (len(PdfReader(path).pages), "need GPT-2" in app.message) == (2, True)
