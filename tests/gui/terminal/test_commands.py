import ctypes
import hashlib
import json
import os
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import psutil
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file

from normlab import main
from normlab.engine import load_experiment, predict, run
from normlab.engine.experiments.view import METRICS
from normlab.engine.model.transformer import build_model
from normlab.gui.desktop import system
from tests.helpers import ROOT, TINY_TOML, command_line, histories, normlab, read_csv, wait_for

NO_DISPLAY = {"DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"}


@pytest.fixture
def source(tmp_path):
    runs = '[[run]]\nname = "=é"\n[[run]]\nplacement = "post"\noptimizer = "sgd"\nlr = 1e20\n'
    (path := tmp_path / "a.toml").write_text(TINY_TOML + runs, encoding="utf-8")
    return path


@pytest.fixture
def call(qapp, capsys):
    """Runs a command in this process, and gives its status, output and error output."""
    return lambda *words: (main.main(list(map(str, words))), *capsys.readouterr())


def headless():
    return {key: value for key, value in os.environ.items() if key not in NO_DISPLAY}


@pytest.mark.rehearsal
def test_run_without_a_display_writes_enough_to_repeat_it(source, tmp_path):
    done = normlab(
        "run", source, "--out", tmp_path, "--save-state", "--set", "seed=3", env=headless()
    )
    assert (done.returncode, done.stderr) == (0, "")
    experiment = load_experiment(source, overrides={"seed": 3})
    expected = histories(experiment)["=é"].loss
    assert [
        float(row["loss"]) for row in read_csv(tmp_path / "steps.csv") if row["run"] == "'=é"
    ] == list(expected)

    summary = json.loads((tmp_path / "summary.json").read_text(), parse_constant=pytest.fail)
    calm, wild = summary["runs"]
    assert calm["score"] == pytest.approx(1 / (1 + expected[-20:].mean()))
    assert (wild["verdict"], wild["final_loss"], wild["val_loss"], wild["score"]) == (
        "diverged",
        None,
        None,
        0,
    )

    state, settings = np.load(tmp_path / "state-0.npz"), experiment.plans[0].settings
    model = build_model(settings.design(len(state["embed"])), settings.batch)
    for name, weight in model.weights.named.items():
        weight.value[...] = state[name]
    assert len(calm["sample"]) == 200
    assert state["batches"].shape == (40, 4, 5)
    assert model.loss(state["batches"][0]) == expected[0]
    assert load_experiment(tmp_path / "loss.png").plans == experiment.plans


@pytest.mark.rehearsal
def test_the_files_of_a_run_hold_what_python_gives(call, source, tmp_path):
    (text := tmp_path / "mine.txt").write_text("abc déf " * 50, encoding="utf-8")
    words = "--save-weights", "--diagnostics", "--set", f"text={text}", "--set", "repeats=2"
    assert call("run", source, "--out", tmp_path, "--jobs", "1", *words)[::2] == (0, "")
    result = run(load_experiment(source, overrides={"text": str(text), "repeats": 2}), True)
    for name, rows in (("steps", result.rows()), ("diagnostics", result.diagnostics())):
        assert read_csv(tmp_path / f"{name}.csv") == [
            {key: "" if v is None else str(v).replace("=", "'=") for key, v in row.items()}
            for row in rows
        ]
    assert json.loads((tmp_path / "summary.json").read_text()) == {"runs": result.summary()}
    np.testing.assert_equal(load_file(tmp_path / "weights-1.safetensors"), result.weights("=é", 1))
    with safe_open(tmp_path / "weights-1.safetensors", "numpy") as file:
        alphabet, settings = (json.loads(file.metadata()[key]) for key in ("alphabet", "settings"))
    assert (alphabet, settings["seed"], settings["text"]) == (result.alphabet, 1, "mine.txt")
    assert call("run", source, "--out", tmp_path, "--save-state")[0] == 0
    assert (len([*tmp_path.glob("weights-*")]), len([*tmp_path.glob("state-*")])) == (0, 2)


def test_saved_weights_say_how_many_steps_trained_them(call, source, tmp_path):
    assert call("run", source, "--out", tmp_path, "--jobs", "1", "--save-weights")[0] == 0
    trained = Counter(row["run"] for row in read_csv(tmp_path / "steps.csv"))
    stated = []
    for path in sorted(tmp_path.glob("weights-*")):
        with safe_open(path, "numpy") as file:
            stated.append(int(file.metadata()["steps"]))
    assert stated == list(trained.values())
    assert stated[0] == 40 > stated[1]  # the second run diverges


def test_a_terminal_gets_a_bar_and_each_note_once(call, source, tmp_path, monkeypatch, recwarn):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    status, _, said = call("run", source, "--out", tmp_path, "--set", "dropout=0.1", "--jobs", "1")
    assert (status, "0/80" in said, said.count("no dropout")) == (0, True, 1)
    assert [each for each in recwarn if "dropout" in str(each.message)] == []


def test_probe_and_sweep(call, source, tmp_path):
    assert call("probe", source, "--out", tmp_path, "--set", "seed=1")[0] == 0
    assert [int(row["depth"]) for row in read_csv(tmp_path / "probe.csv")] == [2, 6, 12, 24, 48] * 2
    assert load_experiment(tmp_path / "probe.png").view.show == "depth"
    status, printed, _ = call(
        "sweep", source, "--out", tmp_path, "--set", "model=textbook", "--edge"
    )
    assert (status, len(read_csv(tmp_path / "sweep.csv"))) == (0, 12)
    assert "post (textbook model (scripted)), depth 2: 2 learning, 2 slow, 2 diverged;" in printed
    assert load_experiment(tmp_path / "sweep.png").grid.edge
    plots = [load_experiment(tmp_path / name).view.plot for name in ("sweep.png", "edge.png")]
    assert plots == ["score", "edge"]
    assert call("sweep", source, "--out", tmp_path, "--set", "model=textbook")[0] == 0
    assert not (tmp_path / "edge.png").exists()


@pytest.mark.parametrize(
    ("placement", "rates", "shown"),
    [("pre", [1e-3, 1e-2], True), ("pre", [1e-2], False), ("post", [1e-2, 0.1], False)],
)
def test_lr_sensitivity_is_left_out_where_a_low_value_would_mislead(
    call, tmp_path, placement, rates, shown
):
    source = tmp_path / "grid.toml"
    source.write_text(f'model = "textbook"\nplacement = "{placement}"\n[sweep]\nlr = {rates}')
    status, printed, _ = call("sweep", source, "--out", tmp_path, "--jobs", "1")
    assert status == 0
    assert ("LR sensitivity none" not in printed) == shown


def test_lessons_are_listed_and_a_failing_claim_gives_status_1(call, tmp_path):
    assert call("lessons")[1].startswith("why-care ")
    (tmp_path / "1-mine.toml").write_text(
        TINY_TOML + '[[claim]]\ncheck = \'verdict("pre") == "slow"\''
    )
    assert call("lessons", tmp_path, "--check", "--seeds", "0,1")[0] == 0
    status, printed, _ = call("lessons", tmp_path, "--check", "--set", "lr=1e30")
    assert status == 1
    assert "seed 2: verdict('pre') = diverged" in printed


def test_lessons_that_share_an_id_are_all_checked(call, tmp_path):
    for name, verdict in (("1-quiz", "diverged"), ("2-quiz", "slow")):
        (tmp_path / f"{name}.toml").write_text(
            f'{TINY_TOML}[[claim]]\ncheck = \'verdict("pre") == "{verdict}"\''
        )
    status, printed, _ = call("lessons", tmp_path, "--check", "--seeds", "0")
    assert (status, "1-quiz  FAILED" in printed, "2-quiz  ok" in printed) == (1, True, True)
    (tmp_path / "1-quiz.toml").write_text(f"{TINY_TOML}[[claim]]\ncheck = 'loss(1) > 0'")
    status, _, complaint = call("lessons", tmp_path, "--check")
    assert (status, "1-quiz: claim" in complaint) == (2, True)


def test_a_prompt_diagnostics_and_formats(call, source, tmp_path):
    words = "--prompt", "the ca", "--diagnostics", "--format", "svg,PDF", "--jobs", "1"
    out = tmp_path / "out"
    assert call("run", source, "--out", out, *words)[0] == 0
    figures = {
        f"{name}.{form}"
        for name in ("loss", "signal", "inside", "flow", "tokens")
        for form in ("svg", "pdf")
    }
    assert {path.name for path in out.glob("[!.]*")} == {
        *figures,
        "steps.csv",
        "summary.json",
        "diagnostics.csv",
        "predictions.csv",
    }
    expected = [(row.symbol, row.probability) for row in predict(load_experiment(source), "the ca")]
    assert [
        (row["symbol"], float(row["probability"])) for row in read_csv(out / "predictions.csv")
    ][:26] == expected[:26]
    columns = list(read_csv(out / "diagnostics.csv")[0])
    assert columns == ["run", "seed", "step", "block", *METRICS]


@pytest.mark.rehearsal
def test_out_replaces_only_a_commands_own_earlier_output(call, source, tmp_path):
    (out := tmp_path / "out").mkdir()
    (out / "summary.json").write_text("mine")
    (out / "notes.txt").write_text("mine")
    status, _, said = call("run", source, "--out", out, "--diagnostics")
    assert (status, "Moved summary.json aside" in said) == (0, True)
    assert [(out / name).read_text() for name in ("earlier/summary.json", "notes.txt")] == [
        "mine"
    ] * 2
    assert call("run", source, "--out", out)[0] == 0
    assert [path.parent.name for path in out.rglob("diagnostics.csv")] == ["earlier-2"]
    assert call("sweep", source, "--out", out, "--set", "model=textbook")[0] == 0
    assert {path.name for path in (out / "earlier-3").iterdir()} == {
        "steps.csv",
        "summary.json",
        "loss.png",
    }


def test_a_file_that_cannot_be_replaced_is_named_before_training(call, tmp_path, monkeypatch):
    def held(path, mode="r", *args, **named):
        if path.name == "steps.csv" and mode == "r+b":
            raise PermissionError(13, "Permission denied")
        return opening(path, mode, *args, **named)

    (tmp_path / "steps.csv").write_text("open in a spreadsheet")
    opening = Path.open
    monkeypatch.setattr(Path, "open", held)
    status, _, complaint = call("run", "inside", "--set", "steps=1000000", "--out", tmp_path)
    assert (status, "close it there" in complaint) == (2, True)


def test_twins_and_idle_settings_earn_a_note_and_still_train(call, tmp_path):
    (tmp_path / "a.toml").write_text(f"{TINY_TOML}skip = 2")
    status, _, said = call("run", tmp_path / "a.toml", "--out", tmp_path, "--set", "placement=post")
    assert (status, "skip has no effect" in said, "are identical" in said) == (0, True, True)


def test_a_fault_in_a_lesson_earns_a_note_and_still_trains(call, tmp_path):
    (tmp_path / "a.toml").write_text(f'{TINY_TOML}[[beat]]\nhide = ["pots"]')
    status, _, said = call("run", tmp_path / "a.toml", "--out", tmp_path)
    assert (status, 'beat 1: hide: unknown run "pots"' in said) == (0, True)


def test_a_program_with_no_console_can_print(monkeypatch):
    monkeypatch.setattr(sys, "stdout", None)
    monkeypatch.setattr(sys, "stderr", None)
    assert main.main(["--version"]) == 0


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["run", "missing.toml"], "cannot read missing.toml"),
        (["run", "one-kik"], 'did you mean "one-kick"'),
        (["run", "inside", "--set", "depth"], "KEY=VALUE"),
        (["run", "inside", "--set", "text=nowhere.txt"], '"nowhere.txt" is missing'),
        (["sweep", "inside", "--jobs", "0"], "--jobs must be"),
        (["sweep", "inside", "--set", "width=1024", "--set", "depth=128"], "GB of memory"),
        (["run", "inside", "--format", "jpg"], "one of png, pdf, svg, gif"),
        (["run", "inside", "--prompt", "Q"], "latin capital letter q"),
        (["run", "inside", "--set", "model=textbook", "--save-weights"], "no weights"),
        (["probe", "inside", "--set", "model=textbook"], "no weights"),
    ],
)
def test_bad_input_gives_status_2_and_writes_nothing(call, words, cause, tmp_path):
    status, _, complaint = call(*words, "--out", tmp_path / "out")
    assert status == 2
    assert cause in complaint
    assert not (tmp_path / "out").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can lack these")
def test_a_missing_display_or_library_gives_advice(monkeypatch):
    done = normlab(env=headless())
    assert done.returncode == 2
    assert "xvfb-run" in done.stderr
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    monkeypatch.setenv("DISPLAY", ":0")
    load = ctypes.CDLL
    monkeypatch.setattr(ctypes, "CDLL", lambda library: load(library.replace("icccm", "absent")))
    with pytest.raises(ValueError, match=r"apt install libxcb-icccm4 "):
        system.check_linux(window=True)


@pytest.mark.skipif(sys.platform != "linux", reason="writes a .desktop file")
def test_the_launcher_starts_this_installation(call, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    assert call("launcher")[0] == 0
    assert (
        f'Exec="{sys.executable}" "{ROOT / "main.py"}" %f'
        in (tmp_path / "applications/normlab.desktop").read_text()
    )


def test_the_launcher_never_points_into_a_cache(call, tmp_path, monkeypatch):
    (tmp_path / "CACHEDIR.TAG").touch()
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "archive" / "environment"))
    status, _, complaint = call("launcher")
    assert (status, "uv tool install" in complaint) == (2, True)


def test_the_engine_and_the_entry_point_load_no_qt():
    code = "import sys, normlab.main, normlab.engine\n"
    code += "print([m for m in sys.modules if 'PySide' in m or 'qtgraph' in m])"
    assert (
        subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).strip() == "[]"
    )


@pytest.mark.parametrize(
    ("name", "content"), [("1.toml", TINY_TOML), ("1.toml", ""), ("notes.pdf", "my notes")]
)
def test_a_pdf_never_takes_the_place_of_another_kind_of_file(call, source, tmp_path, name, content):
    (target := tmp_path / name).write_text(content)
    status, _, complaint = call("lessons", "--pdf", target, source)
    assert (status, f"overwrite {target}" in complaint, target.read_text()) == (2, True, content)


def test_a_pdf_takes_the_place_of_an_empty_file_or_an_earlier_one(call, source, tmp_path):
    (target := tmp_path / "lecture.pdf").touch()
    for _ in range(2):
        assert call("lessons", "--pdf", target, source)[0] == 0
    assert target.read_bytes().rstrip().endswith(b"%%EOF")


def test_results_of_a_namesake_in_another_folder_are_moved_aside(call, tmp_path, monkeypatch):
    out, results = tmp_path / "out", []
    for seed in (1, 2):
        (folder := tmp_path / str(seed)).mkdir()
        (folder / "e.toml").write_text(f"{TINY_TOML}seed = {seed}")
        monkeypatch.chdir(folder)
        assert call("run", "e.toml", "--out", out)[0] == 0
        results.append((out / "steps.csv").read_bytes())
    assert (out / "earlier" / "steps.csv").read_bytes() == results[0] != results[1]
    assert call("run", "../2/e.toml", "--out", out)[::2] == (0, "")


def test_results_recorded_by_their_sources_name_alone_are_moved_aside(call, source, tmp_path):
    (tmp_path / "steps.csv").write_bytes(b"earlier")
    released = {"steps.csv": f"run {source.name} {hashlib.sha256(b'earlier').hexdigest()}"}
    (tmp_path / ".normlab-output.json").write_text(json.dumps(released))
    assert call("run", source, "--out", tmp_path)[0] == 0
    assert (tmp_path / "earlier" / "steps.csv").read_bytes() == b"earlier"


INTERRUPT_AN_IMPORT = """
import runpy, signal, sys

class Interrupter:
    def find_spec(self, name, *_):
        if name == module:
            sys.meta_path.remove(self)
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt as error:  # as compiled modules do
                raise error if module == "argparse" else ImportError(name)

_, module, *sys.argv = sys.argv
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Interrupter())
runpy.run_path(sys.argv[0], run_name="__main__")
"""


@pytest.mark.parametrize("module", ["argparse", "numpy"])
def test_ctrl_c_while_a_command_loads_gives_130_and_no_traceback(module, tmp_path):
    words = [module, ROOT / "main.py", "run", "inside", "--out", tmp_path, "--jobs", "1"]
    done = subprocess.run(
        [sys.executable, "-c", INTERRUPT_AN_IMPORT, *words], capture_output=True, text=True
    )
    assert (done.returncode, "Traceback" in done.stderr) == (130, False)


INTERRUPT_QT = """
import runpy, signal, sys

def interrupt(frame, event, _):
    if frame.f_code.co_name == "bootstrap":  # Qt's compiled code calls this as it loads.
        sys.setprofile(None)
        signal.raise_signal(signal.SIGINT)

del sys.argv[0]
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(
    lambda event, of: event == "import" and of[0] == "shiboken6" and sys.setprofile(interrupt)
)
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def test_ctrl_c_while_qt_loads_does_not_crash(source, tmp_path):
    words = [ROOT / "main.py", "run", source, "--out", tmp_path / "out", "--jobs", "1"]
    done = subprocess.run([sys.executable, "-c", INTERRUPT_QT, *words], capture_output=True)
    assert (done.returncode, list((tmp_path / "out").iterdir())) == (130, [])


@pytest.mark.parametrize(
    ("view", "step"),
    [
        ("step = 3", 2),
        ("cursor = 1", 1),
        ("cursor = 99", 5),
        ('[[beat]]\nshow = "signal"\nstep = 4', 3),
    ],
)
def test_run_draws_a_files_view_at_its_step_and_a_pngs_at_the_end(
    view, step, call, tmp_path, monkeypatch
):
    texts = []
    monkeypatch.setattr("normlab.gui.look.coverage.font_notes", lambda new: texts.append(new) or [])
    (path := tmp_path / "a.toml").write_text(f'{TINY_TOML}[view]\nshow = "signal"\n{view}\n')
    options = "--set", "steps=6", "--jobs", 1
    assert call("run", path, "--out", tmp_path / "a", *options)[0] == 0
    assert f"step {step}" in texts[0]
    assert read_csv(tmp_path / "a/steps.csv")[-1]["step"] == "5"
    if step == 2:
        assert call("run", tmp_path / "a/signal.png", "--out", tmp_path / "b", *options)[0] == 0
        assert "step 2" not in texts[1]


@pytest.mark.skipif(os.name == "nt", reason="Windows ends a process without asking")
@pytest.mark.parametrize(("command", "name"), [("run", "SIGTERM"), ("sweep", "SIGHUP")])
def test_a_signal_leaves_no_scratch_folder_and_no_worker(command, name, tmp_path):
    number = getattr(signal, name)
    words = command_line(command, "lab", "--out", tmp_path, "--jobs", 2, "--set", "steps=100000")
    with subprocess.Popen(
        words, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    ) as process:
        try:
            children = psutil.Process(process.pid).children
            wait_for(lambda: len(children()) > 1)  # One is multiprocessing's own tracker.
            workers = [each for each in children() if "tracker" not in str(each.cmdline())]
            assert list(tmp_path.glob(".normlab-*"))
            process.send_signal(number)
            assert process.wait(30) == 128 + number
        finally:
            process.kill()
    assert not list(tmp_path.glob(".normlab-*"))
    assert not any(worker.is_running() for worker in workers)
