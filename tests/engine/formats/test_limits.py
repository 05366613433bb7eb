import io

import pytest
from PIL import Image, PngImagePlugin

from normlab.engine import InputError, load_experiment, save_experiment
from normlab.engine.formats.experiment_file import parse_experiment
from normlab.engine.formats.lectures import lesson_paths
from normlab.engine.formats.png_text import read_recipe
from normlab.engine.formats.sources import lesson_id
from normlab.engine.formats.sweep_results import read_sweep

TOO_MUCH = {
    "dotted key": ("a." * 20_000 + "a = 1", "16 levels"),
    "quoted header": ("[" + '"a" . ' * 16 + "a]", "16 levels"),
    "lists": ("a = " + "[" * 17 + "]" * 17, "16 levels"),
    "inline tables": ("a = " + "{a = " * 17 + "1" + "}" * 17, "16 levels"),
    "tables": ("[[run]]\n" * 100_000, "12,000 tables"),
    "runs": ("[[run]]\nslip = 1\n" * 9, "1 to 8 runs"),
    "beats": ("[[beat]]\n" * 501, "at most 500 beats"),
    "keys": ("".join(f"k{n} = 1\n" for n in range(501)), "at most 500 keys"),
    "values": ("a = [" + "1," * 200_000 + "]", "110,000 values"),
    "string": ("[sweep]\nseed = '" + "1 " * 20_000 + "'", "20,000 characters"),
    "checks": (f"[[beat]]\ncheck = '{'1' * 900}'\n" * 120, "100,000 characters"),
    "digits": ("lr = 0." + "1" * 2000, "too long"),
}


@pytest.mark.parametrize("kind", TOO_MUCH)
def test_a_file_past_a_limit_is_told_which(kind):
    text, limit = TOO_MUCH[kind]
    with pytest.raises(InputError, match=limit):
        parse_experiment(text)


@pytest.mark.parametrize("quote", ['"', "'", '"""', "'''"])
def test_words_and_comments_do_not_count_as_nesting(quote):
    words = "[{a." * 20 + "a." * 20
    assert parse_experiment(f"title = {quote}{words}{quote} # {words}").title == words


def test_saving_over_a_long_file_keeps_its_comments(tmp_path):
    changes = "".join(f"[[change]]\nstep = {step}\nlr = 0.5\n" for step in range(400))
    (path := tmp_path / "a.toml").write_text(f"# mine\n{changes}")
    save_experiment(edited := load_experiment(path).overridden({"depth": 3}), path)
    assert (load_experiment(path), "# mine" in path.read_text()) == (edited, True)


def test_a_pngs_pixels_are_never_unpacked(monkeypatch):
    Image.new("1", (8, 8)).save(png := io.BytesIO(), "png")
    monkeypatch.setattr(PngImagePlugin.PngImageFile, "load", pytest.fail)
    with pytest.raises(InputError, match="holds no NormLab experiment"):
        read_recipe(png.getvalue())


def test_json_that_is_mostly_brackets_is_not_parsed(tmp_path, monkeypatch):
    (tmp_path / "summary.json").write_text("[" + "[]," * 400_000 + "[]]")
    monkeypatch.setattr("json.loads", lambda *_, **__: pytest.fail("parsed"))
    with pytest.raises(InputError, match="not the results"):
        read_sweep(tmp_path)


def test_lists_stay_as_written(tmp_path):
    lesson = parse_experiment(
        '[lesson]\nchoices = ["a", "a", "b", "c"]\nanswer = "C"\n[[beat]]\npoints = ["x", "y", "x"]'
    ).lesson
    assert (lesson.lettered_choices["C"], lesson.beats[0].points) == ("b", ("x", "y", "x"))
    (path := tmp_path / "lecture.toml").write_text('lessons = ["inside", "one-kick", "inside"]')
    assert [*map(lesson_id, lesson_paths(path))] == ["inside", "one-kick", "inside"]
