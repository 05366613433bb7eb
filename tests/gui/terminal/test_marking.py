import csv
import io
import json
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from normlab.engine.formats.sources import load_experiment
from normlab.engine.practice.answers import Answer, Sheet, write_sheet
from normlab.engine.practice.tasks import tasks_for
from normlab.main import main


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("site").mkdir()


def answers_of(student, wrong=(), set_number=1):
    return [
        Answer(
            task.number,
            next(
                each
                for each in task.choices
                if (each in task.right_choices) != (task.number in wrong)
            ),
        )
        for task in tasks_for(student, set_number)
    ]


def hand_in(file, student, answers=None, set_number=1, **edits):
    (path := Path("site", file)).parent.mkdir(exist_ok=True)
    answers = answers_of(student, (), set_number) if answers is None else answers
    write_sheet(Sheet(student, set_number, tuple(answers)), path)
    path.write_text(json.dumps(json.loads(path.read_bytes()) | edits))
    return path


def rows_in(path):
    return list(csv.DictReader(io.StringIO(Path(path).read_text(encoding="utf-8-sig"))))


def mark(*sources, out="out"):
    assert main(["mark", *(sources or ["site"]), "--out", out]) == 0
    return {row["student"]: row for row in rows_in(f"{out}/marks.csv")}


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def test_the_marks_come_from_the_answers_and_copies_count_once():
    hand_in("a/1.pdf", "Ann Lee", answers_of("Ann Lee", wrong=[1, 4]), score=10)
    hand_in("b/2", " ANN  lee", answers_of("Ann Lee", wrong=[1, 4]))
    [row] = mark().values()
    assert (row["student"], row["files"], row["notes"]) == ("Ann Lee", "a/1.pdf | b/2", "")
    assert (row["score"], row["out_of"], row["answered"], row["by_own_run"]) == (
        "8",
        "10",
        "10",
        "0",
    )
    kinds = [task.kind for task in tasks_for("Ann Lee") if task.number not in (1, 4)]
    assert all(row[kind] == str(kinds.count(kind)) for kind in ("predict", "diagnose"))


def test_predictions_that_only_the_file_vouches_for_are_counted_apart():
    answers = answers_of("Ann", wrong=range(11))
    hand_in("a.txt", "Ann", [replace(each, observed=each.choice) for each in answers])
    predictions = str(sum(task.kind == "predict" for task in tasks_for("Ann")))
    row = mark()["Ann"]
    assert (row["score"], row["by_own_run"], row["diagnose"]) == (predictions, predictions, "0")


def test_a_second_try_gains_nothing_but_finishing_a_sheet_does():
    hand_in("ann-1.txt", "Ann", answers_of("Ann", wrong=[2, 3]))
    hand_in("ann-2.txt", "Ann", answers_of("Ann", wrong=[5]))
    hand_in("bo-1.txt", "Bo", [*answers_of("Bo")[:3], Answer(4, "", "", ("clip",))])
    hand_in("bo-2.txt", "Bo")
    hand_in("cy.txt", "Cy", [answers_of("Cy", wrong=[1])[0], *answers_of("Cy")])
    marks = mark()
    assert [row["score"] for row in marks.values()] == ["7", "10", "9"]
    assert "2 files differ" in marks["Ann"]["notes"]
    assert "Task 1 is answered twice" in marks["Cy"]["notes"]


def test_an_odd_sheet_is_marked_and_noted():
    hand_in("a.txt", "Ann", [*answers_of("Ann")[:7], Answer(8, "nonsense"), Answer(11, "x")])
    row = mark()["Ann"]
    assert (row["score"], row["answered"]) == ("7", "8")
    for note in ("no answer to task 9, 10.", "task 8 is not one of", "no task 11"):
        assert note in row["notes"]


def test_other_sets_and_other_releases_earn_nothing_and_say_so():
    hand_in("a1.txt", "Ann", answers_of("Ann", wrong=[1]))
    hand_in("a2.txt", "Ann", set_number=2)
    hand_in("b.txt", "Bo", set_number=3)
    hand_in("c.txt", "Cy", set_version=999)
    marks = mark()
    assert [row["score"] for row in marks.values()] == ["9", "", ""]
    for student, note in {"Ann": "not set 2", "Bo": "not set 3", "Cy": "another version"}.items():
        assert note in marks[student]["notes"]
    assert [row["file"] for row in rows_in("out/unread.csv")] == ["c.txt"]


def test_a_sites_zip_is_searched_and_what_is_not_marked_is_listed(capsys):
    ann, bo = (hand_in("x", name).read_bytes() for name in ("Ann", "Bo"))
    strays = {
        "big.txt": (ann + b" " * 1_100_000, "too large"),
        "cut.txt": (ann[:-9], "cut short"),
        "cut.zip": (zipped({"a": ann})[:-30], "zip is damaged"),
        "empty.txt": (b"", "empty"),
        "essay.docx": (zipped({"[Content_Types].xml": "", "word/a.xml": ""}), "office document"),
        "photo.png": (b"\x89PNG\r\n\0\xff", "not a file of"),
    }
    files = {"ann/": b"", "ann/a.dat": ann, "bo.bin": zipped({"in/b.txt": bo, "._b.txt": b"?"})}
    files |= {"__MACOSX/ann/a.dat": b"?", ".DS_Store": b"?"}
    Path("all.zip").write_bytes(zipped(files | {name: each[0] for name, each in strays.items()}))
    found = [(row["score"], row["files"]) for row in mark("all.zip").values()]
    assert found == [("10", "all.zip/ann/a.dat"), ("10", "all.zip/bo.bin/in/b.txt")]
    told = capsys.readouterr().err
    for row, (name, (_, cause)) in zip(rows_in("out/unread.csv"), strays.items(), strict=True):
        assert row["file"] == f"all.zip/{name}"
        assert cause in row["cause"] and f"{name}: {row['cause']}" in told


def test_zips_are_followed_only_so_deep():
    data = hand_in("a.txt", "Ann").read_bytes()
    for _ in range(4):
        data = zipped({"z": data})
    Path("site/deep").write_bytes(data)
    assert mark()["Ann"]["files"] == "a.txt"
    assert "too deep" in rows_in("out/unread.csv")[0]["cause"]


def test_names_stay_text():
    changed = ["=1+1", "+1", "-2", "@a", "007", "3-12", "1e5", "1234567890123456"]
    changed += ["mar2145", "Sept 3", "3-Jan", "True"]
    kept = ["20231234", "李雷", 'O\'Neil, "Al"', "May", "mark2", "علی\u200cرضا"]
    for number, name in enumerate([*changed, *kept]):
        hand_in(f"={number}.txt", f"\t{name}", [])
    marks = mark()
    assert set(marks) == {*kept, *(f"'{name}" for name in changed)}
    assert marks["'=1+1"]["files"] == "'=0.txt"
    assert Path("out/marks.csv").read_bytes().startswith(b"\xef\xbb\xbf")


def test_a_pasted_number_is_listed_without_its_invisible_marks():
    hand_in("a.txt", "\u202a20231234\u202c")
    hand_in("b.txt", "\ufeff007\u200b")
    assert set(mark()) == {"20231234", "'007"}


@pytest.mark.parametrize("out", ["site", "site/marks"])
def test_marking_again_inside_the_folder_changes_nothing_and_keeps_edited_marks(out):
    hand_in("a.txt", "Åsa")
    first = mark(out=out)
    assert mark(out=out) == first
    assert not Path(out, "earlier").exists()
    Path(out, "marks.csv").write_bytes(edited := Path(out, "marks.csv").read_bytes() + b"Bo,3\n")
    assert mark(out=out) == first
    assert Path(out, "earlier/marks.csv").read_bytes() == edited
    assert rows_in(f"{out}/unread.csv") == []


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["mark", "site", "--out", "out"], "found no student"),
        (["mark", "site", "gone", "--out", "out"], "no file or folder gone"),
        (["practice", "--key", " ", "--out", "out"], "name or number"),
        (["practice", "--key", "Ann"], "go together"),
        (["practice", "--out", "out"], "go together"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(words, cause, capsys):
    assert main(words) == 2
    assert cause in capsys.readouterr().err
    assert not Path("out").exists()


def test_marking_loads_no_qt():
    hand_in("a.txt", "Ann")
    code = (
        "import sys; from normlab.main import main\n"
        "sys.exit(main(['mark', 'site', '--out', 'out']) or 'PySide6' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_the_key_holds_the_windows_own_runs_and_no_case_of_the_student_before():
    for student in ("Ann", "Bo", "Cy"):
        assert main(["practice", "--key", student.upper(), "--out", "key"]) == 0
        tasks, rows = tasks_for(student), rows_in("key/key.csv")
        assert [(row["kind"], row["answer"]) for row in rows] == [(t.kind, t.answer) for t in tasks]
        cases = {f"case-{task.number}.toml": task for task in tasks if not task.near_miss}
        assert {path.name for path in Path("key").glob("*.toml")} == cases.keys()
        assert {row["case"] for row in rows} - {""} == cases.keys()
        for name, task in cases.items():
            runs = replace(task.faulty, name="faulty"), replace(task.cured, name="cured")
            assert tuple(load_experiment(f"key/{name}").plans) == runs
