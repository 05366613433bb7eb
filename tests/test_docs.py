import json
import re
import shlex
import subprocess
import sys
from collections import Counter
from typing import NamedTuple

import pytest

from normlab.engine import InputError, sweep
from normlab.engine.base.values import format_value
from normlab.engine.claims.expressions import MEASURES
from normlab.engine.experiments.view import METRICS, VIEWS
from normlab.engine.formats.schema import BEAT, EXPORT, VIEW
from normlab.engine.formats.sources import built_in_lessons, lesson_id
from normlab.engine.settings.table import SETTINGS, Settings
from normlab.main import main
from tests.helpers import ROOT, tiny

NOTEBOOK = ROOT / "docs" / "ablations.ipynb"
PATHS = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAGES = {path.stem: path.read_text(encoding="utf-8") for path in PATHS}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.S | re.M)
READERS_TEXT = PAGES["why"] * 3  # stands in wherever a page asks for an input.txt
INSTALLING = ("python3 -m venv", "pip install", "uv tool install")  # left to .ci/run
# An example that contains one of these runs only under that marker.
NEEDS = {
    "import torch": pytest.mark.pytorch,
    "dask": pytest.mark.extras,
    "normlab download": pytest.mark.released_models,
    "nanogpt.toml": pytest.mark.rehearsal,
    "--edge": pytest.mark.rehearsal,
    "normlab run lab": pytest.mark.rehearsal,
    "normlab lessons shallow": pytest.mark.rehearsal,
    "shortest-warm-up": pytest.mark.rehearsal,
}


class Example(NamedTuple):
    page: str
    number: int
    language: str
    code: str
    file: str | None  # the name under which the sentence before it says to save it

    @property
    def name(self):
        return f"{self.page}-{self.number}"

    @property
    def commands(self):
        """The arguments of each `normlab` line."""
        lines = self.code.splitlines() if self.language == "sh" else []
        return [shlex.split(line, True)[1:] for line in lines if line.startswith("normlab ")]


def examples_on(page, text):
    for number, block in enumerate(FENCED.finditer(text), start=1):
        named = re.search(r"`([\w-]+\.toml)`:\s+\Z", text[: block.start()])
        yield Example(page, number, block[1], block[2], named and named[1])


EXAMPLES = [each for page, text in PAGES.items() for each in examples_on(page, text)]


@pytest.mark.tables
def test_the_reference_follows_the_tables():
    for key, setting in SETTINGS.items():
        default = format_value(getattr(Settings(), key))
        cells = f"`{key}`", default and f"`{default}`", setting.kind.describe(), setting.help
        assert f"| {' | '.join(cells)} |" in PAGES["reference"]
    listed = {"reference": (*VIEW, *EXPORT), "views": VIEWS, "lessons": BEAT, "model": METRICS}
    for page, names in listed.items():
        assert [name for name in names if f"`{name}`" not in PAGES[page]] == []


@pytest.mark.tables
def test_the_guide_names_every_lesson_and_measurement():
    lessons = map(lesson_id, built_in_lessons())
    assert [name for name in lessons if f"`{name}`" not in PAGES["lecturing"]] == []
    assert [name for name in MEASURES if f"`{name}(" not in PAGES["lessons"]] == []


def test_every_example_is_of_a_kind_that_runs():
    assert [each.name for each in EXAMPLES if each.language not in ("toml", "python", "sh")] == []
    for page, text in PAGES.items():
        prose = FENCED.sub("", text)
        assert not re.search(r"```|~~~|\n\n(    |\t)", prose), f"{page} has code outside a fence"
    # The commands on the page of performance are the benchmarks, which no test times.
    scripts = [each for each in EXAMPLES if each.language == "sh" and each.page != "performance"]
    lines = [line for each in scripts for line in each.code.splitlines()]
    assert [line for line in lines if not line.startswith(("normlab ", *INSTALLING))] == []


def test_every_example_file_has_a_name_that_a_command_on_its_page_uses():
    used = {(each.page, word) for each in EXAMPLES for words in each.commands for word in words}
    files = [each for each in EXAMPLES if each.language == "toml"]
    assert [each.name for each in files if (each.page, each.file) not in used] == []


def run_python(code, folder, *arguments):
    (folder / "example.py").write_text(code, encoding="utf-8")
    command = [sys.executable, "example.py", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def example_with(word):
    (code,) = [each.code for each in EXAMPLES if each.language == "python" and word in each.code]
    return code


def cases(examples):
    """Each example, with the marker of what it needs."""
    return [
        pytest.param(
            each, id=each.name, marks=[mark for word, mark in NEEDS.items() if word in each.code]
        )
        for each in examples
    ]


@pytest.mark.parametrize("example", cases(each for each in EXAMPLES if each.language == "python"))
def test_a_python_example_runs(example, tmp_path):
    assert "post" in run_python(example.code, tmp_path)


# Runs a command that opens the window, prints the window's title, and closes it.
OPEN_AND_CLOSE = """
import sys
from PySide6.QtWidgets import QApplication, QMainWindow
from normlab.main import main

def look_and_close(application):
    (window,) = [each for each in application.topLevelWidgets() if isinstance(each, QMainWindow)]
    print(window.windowTitle())
    window.close()
    return 0

if __name__ == "__main__":
    QApplication.exec = look_and_close
    sys.exit(main())
"""


@pytest.mark.parametrize("example", cases(each for each in EXAMPLES if each.commands))
def test_a_shell_example_runs(example, tmp_path, monkeypatch, capsys, qapp):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "input.txt").write_text(READERS_TEXT, encoding="utf-8")
    for each in EXAMPLES:
        if (each.page, each.language) == (example.page, "toml"):
            (tmp_path / each.file).write_text(each.code, encoding="utf-8")
    for words in example.commands:
        if words[0] in ("run", "sweep", "probe", "lessons", "download") or "--key" in words:
            assert main(words) == 0, capsys.readouterr()
        else:
            assert "NormLab" in run_python(OPEN_AND_CLOSE, tmp_path, *words)
        if "--out" in words:
            written = "key.csv" if "--key" in words else "*.png"
            assert list((tmp_path / words[words.index("--out") + 1]).glob(written))


@pytest.mark.extras
def test_the_dask_example_gives_the_cells_of_an_ordinary_sweep(tmp_path):
    same = (
        "    print(len(result.cells), result.rows() == engine.sweep(experiment, jobs=1).rows())\n"
    )
    assert run_python(example_with("dask") + same, tmp_path).endswith("12 True\n")


@pytest.mark.extras
def test_a_real_dask_client_is_told_from_its_executor():
    from dask.distributed import Client

    local = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        Client(n_workers=0, **local) as client,
        pytest.raises(InputError, match=r"client\.get_executor"),
    ):
        sweep(tiny(), client)


@pytest.mark.extras
def test_the_notebook_runs_without_a_warning_and_shows_its_figures(tmp_path):
    import nbclient
    import nbformat

    notebook = nbformat.read(NOTEBOOK, as_version=4)
    nbformat.validate(notebook)
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=600)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    kinds = Counter(kind for output in outputs for kind in output.get("data", {}))
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    assert (kinds["image/png"] >= 6, kinds["text/html"] >= 6) == (True, True)


def test_the_notebook_is_stored_without_outputs():
    cells = json.loads(NOTEBOOK.read_bytes())["cells"]
    assert {bool(cell.get("outputs") or cell.get("execution_count")) for cell in cells} == {False}


SAME_LOSS = """
from normlab.engine.training.transformer_run import TransformerRun
longer = engine.build_experiment(placement="post", depth=2, steps=101)
batch = TransformerRun(longer.plans[0]).batches[100]
print(loss(torch.tensor(batch).long()), engine.run(longer).rows()[100]["loss"])
"""


@pytest.mark.pytorch
def test_the_pytorch_example_gives_the_loss_of_the_next_step(tmp_path):
    printed = run_python(example_with("torch") + SAME_LOSS, tmp_path)
    theirs, ours = map(float, printed.split()[-2:])
    assert theirs == pytest.approx(ours, abs=1e-5)


def test_links_lead_somewhere():
    pages = {path: PAGES[path.stem] for path in PATHS}
    for page, text in pages.items():
        for target, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", text):
            path = (page.parent / target).resolve() if target else page
            headings = re.findall(r"(?m)^#+ (.*)", pages.get(path, ""))
            assert path.exists()
            assert anchor in ["", *(heading.lower().replace(" ", "-") for heading in headings)]
