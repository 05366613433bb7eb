import codecs
import os
import re
from contextlib import suppress
from dataclasses import replace
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from normlab.engine import InputError, build_experiment, load_experiment, save_experiment
from normlab.engine.base.values import format_value
from normlab.engine.experiments.lesson import Beat
from normlab.engine.experiments.plan import Ghost
from normlab.engine.formats.experiment_file import parse_experiment, parse_overrides, portable_toml
from normlab.engine.formats.schema import SCHEMA
from normlab.engine.formats.sources import built_in_lessons, lesson_id
from normlab.engine.model.placements import PLACEMENTS
from normlab.engine.settings.table import SETTINGS

CLEAN = """title = "Café"
lr = 1e-3
steps = 600
[[run]]
placement = "pre"
[[run]]
placement = "post"
qk_norm = true
[[change]]
step = 3
lr = 0.5
run = "pre"
[sweep]
depth = [2, 6]
"""
FORMS = {
    "BOM": codecs.BOM_UTF8 + CLEAN.encode(),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "CR": CLEAN.replace("\n", "\r").encode(),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 big-endian, unmarked": CLEAN.encode("utf-16-be"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "letter case": re.sub(r'(?m)^\[*\w+|"p\w+"', lambda word: word[0].upper(), CLEAN).encode(),
    "published names": CLEAN.replace('"pre"', '"Pre-LN"').replace('"post"', '"post-norm"').encode(),
    "quoted rate": CLEAN.replace("1e-3", '"1e-3"').encode(),
    "decimal comma": CLEAN.replace("1e-3", '"0,001"').encode(),
    "whole float": CLEAN.replace("600", "600.0").encode(),
    "other words": CLEAN.replace("qk_norm = true", 'QK-Norm = "yes"')
    .replace("[2, 6]", '"2, 6"')
    .encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_files_as_people_make_them(form, tmp_path):
    (path := tmp_path / "typed.toml").write_bytes(FORMS[form])
    assert load_experiment(path) == parse_experiment(CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dept = 3", 'unknown key "dept"; did you mean "depth"'),
        ("[[run]]\nwarmpu = 3", r'\[\[run\]\] 1: unknown key "warmpu"; did you mean "warmup"'),
        ("lr = 1\n\nsteps = = 3", "syntax error on line 3"),
        ("lr = 0,001", "line 1.*with a point"),
        ("placement = post", "line 1.*quotes"),
        ("depth = 500", "depth must be a whole number from 1 to 128, not 500"),
        ("depth = 2.5", "depth must be a whole number"),
        ("depth = true", "depth must be a whole number"),
        ("lr = 0", "lr must be a finite number above 0"),
        ("lr = inf", "lr must be a finite number above 0"),
        ('steps = "1,000"', "thousands or decimals"),
        ("heads = 3", r"heads \(3\) must divide width \(32\)"),
        ('placement = "mid"', "placement must be one of pre, post"),
        ("lr = 1\nLR = 2", "given twice"),
        ("format = 2\nnovelty = 1", "format 2.*upgrade"),
        ('model = "textbook"\nplacement = "admin"', "only the placements pre and post"),
        ("[[run]]\n" * 9, "1 to 8 runs, not 9"),
        ('[[run]]\nname = "a"\n[[run]]\nname = "a"', 'two runs have the name "a"'),
        ('[[change]]\nstep = 1\nlr = 1\nrun = "psot"', 'did you mean "post"'),
        ("[[change]]\nstep = 1", "needs lr"),
        ("[sweep]\nlr = []", "empty list"),
        ("steps = 10.000", "steps = 10.000 could be thousands or decimals; write 10000"),
        ("steps = 1,000", "1,000.*without separators"),
        ("lr = 1e-3,", "remove the comma"),
        ('text = "C:\\temp\\notes.txt"', "single quotes"),
        ('text = "C:\\Users\\notes.txt"', "single quotes"),
        ("[run]\nlr = 1\n[run]\nlr = 2", r"double brackets: \[\[run\]\]"),
        ('schedule = "ramp"\nlr_end = 0', "must be above 0"),
        ("n_layer = 2\ndepth = 3", "given twice, as n_layer and depth"),
        ("epochs = 2", "give steps instead"),
        ("temperature = 2", 'unknown key "temperature"$'),
        ("[[change]]\nstep = 1\ndepth = 2", "depth does not belong here"),
        ("lr = [1e-3, 1e-2]", r"belongs under \[sweep\]"),
        ('[lesson]\nchoices = ["yes", "no"]\nanswer = "c"', "answer is C, but it has no such"),
    ],
)
def test_a_refusal_names_its_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse_experiment(text)


def test_runs_and_their_names():
    def names(text):
        return [plan.name for plan in parse_experiment(text).plans]

    assert names("") == ["pre", "post"]
    assert names('placement = "admin"') == ["admin"]
    assert names('placement = "post"\n[[run]]\n[[run]]\nwarmup = 9') == ["post", "post 2"]
    assert names('architecture = "llama"') == ["llama"]
    assert parse_experiment('model = "textbook"').steps == 200


def test_set_wins_over_the_file_its_runs_and_its_grid():
    overrides = parse_overrides(
        ["qk_norm=false", "depth=3", "lr=0,01", "equation=F(norm(x, gain=false))"]
    )
    experiment = parse_experiment(CLEAN).overridden(overrides)
    assert {(s.qk_norm, s.depth, s.lr, s.equation) for s in experiment.all_settings} == {
        (False, 3, 0.01, "F(Norm(x, gain=False))")
    }
    assert experiment.grid.depth == ()


VALUES = st.recursive(
    st.one_of(st.booleans(), st.integers(), st.floats(), st.text(max_size=6), st.dates()),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from([*SCHEMA, "step", "check"]), inner, max_size=3)
    ),
    max_leaves=6,
)


@given(st.dictionaries(st.sampled_from(list(SCHEMA)), VALUES, max_size=3))
def test_any_table_is_refused_in_words_or_survives_a_round_trip(table):
    try:
        experiment = build_experiment(**table)
    except InputError as error:
        assert str(error)
    else:
        assert parse_experiment(portable_toml(experiment)).steps == experiment.steps


RATES = st.floats(1e-300, 1e300)
NAMES = st.text(st.characters(exclude_categories=["Cs"]), max_size=8)
RUNS = st.fixed_dictionaries(
    {}, optional={"placement": st.sampled_from(list(PLACEMENTS)), "lr": RATES, "name": NAMES}
)
CHANGES = st.fixed_dictionaries({"step": st.integers(0, 9), "lr": RATES})


@given(
    title=NAMES,
    run=st.lists(RUNS, max_size=3),
    change=st.lists(CHANGES, max_size=3),
    old=st.sampled_from([None, *built_in_lessons()]),
)
def test_saving_loses_nothing_whatever_file_it_replaces(title, run, change, old, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "a.toml"
    with suppress(InputError):
        experiment = None
        experiment = build_experiment(title=title, run=run, change=change)
    if experiment:
        if old:
            path.write_bytes(old.read_bytes())
        experiment = replace(experiment, ghosts=(Ghost(experiment.plans[0], 1, 5),))
        save_experiment(experiment, path)
        assert load_experiment(path) == experiment


@given(RATES)
def test_the_form_shows_a_rate_exactly(lr):
    assert SETTINGS["lr"].kind.parse("lr", format_value(lr)) == lr


def test_saving_over_a_typed_file_keeps_its_comments_and_spelling(tmp_path):
    typed = (
        '# Week 3\r\nLR = "0,001"  # gentle\r\ndepth = 4 # shallow\r\n\r\n'
        '[[run]]\r\nplacement = "Pre-LN" # the winner\r\n\r\n'
        '[[run]]\r\nplacement = "post" # doomed\r\n'
    )
    (path := tmp_path / "typed.toml").write_bytes(typed.encode("utf-16"))
    edited = load_experiment(path).with_settings({"depth": 12, "seed": 5}).without_runs([1])
    save_experiment(edited, path)
    saved = path.read_bytes().decode()
    for kept in (
        "# Week 3\r\n",
        'LR = "0,001"  # gentle',
        "depth = 12 # shallow",
        '"Pre-LN" # the winner',
        "# doomed",
    ):
        assert kept in saved
    assert load_experiment(path) == edited


@pytest.mark.parametrize("removed", [0, 1, 2])
def test_a_comment_above_a_run_stays_with_that_run(tmp_path, removed):
    runs = [
        f'# about {p}\n#\n[[run]] # {p}!\nplacement = "{p}"\n' for p in ("pre", "post", "admin")
    ]
    (path := tmp_path / "a.toml").write_text("\n".join(["# Week 3\ndepth = 2\n", *runs]))
    save_experiment(load_experiment(path).without_runs([removed]), path)
    saved = path.read_text()
    assert [run in saved for run in runs] == [index != removed for index in range(3)]
    assert saved.startswith("# Week 3\n")
    assert saved.rindex("# about") > saved.rindex("[[run]]")  # the removed run's, at the end


def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def full_disk(_descriptor):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "a.toml").write_text("depth = 4\n")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(InputError, match="No space left"):
        save_experiment(build_experiment(), path)
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [
        ("a.toml", "depth = 4\n")
    ]


def test_a_text_is_found_beside_its_experiment_and_saved_relative_to_it(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "a.toml").write_text('text = "words.txt"')
    experiment = load_experiment(tmp_path / "a.toml")
    assert experiment.plans[0].settings.text == str(tmp_path / "words.txt")
    save_experiment(experiment, tmp_path / "inner/b.toml")
    assert 'text = "../words.txt"' in (tmp_path / "inner/b.toml").read_text()


@pytest.mark.parametrize("path", built_in_lessons(), ids=lesson_id)
def test_every_lesson_survives_a_save_and_an_export(path, tmp_path):
    save_experiment(lesson := load_experiment(path), tmp_path / "a.toml", typed=path)
    assert load_experiment(tmp_path / "a.toml") == parse_experiment(portable_toml(lesson)) == lesson


BEATS = [
    f'# about {word}\n[[beat]]\nsays = "The {word} beat." # {word}!\nshow = "Flow"\n'
    for word in ("first", "second", "third")
]


@pytest.mark.parametrize("order", [*permutations(range(3)), (2, 0), (3, 0, 1, 2), (1, 3, 0)])
@pytest.mark.parametrize("more", ["", " Look."])
def test_a_beat_takes_its_comments_along(tmp_path, order, more):
    after = "# the grid\n[sweep]\nlr = [0.1]\n"
    (path := tmp_path / "a.toml").write_text("\n".join(["# Week 3\ndepth = 2\n", *BEATS, after]))
    experiment = load_experiment(path)
    beats = [replace(beat, says=beat.says + more) for beat in experiment.lesson.beats]
    beats.append(Beat("Something new"))
    lesson = replace(experiment.lesson, beats=tuple(beats[index] for index in order))
    save_experiment(moved := replace(experiment, lesson=lesson), path)
    saved = path.read_text()
    places = [saved.index(BEATS[i].replace("beat.", f"beat.{more}")) for i in order if i < 3]
    assert (places, after in saved, load_experiment(path)) == (sorted(places), True, moved)


def test_saving_over_another_file_keeps_the_comments_of_ones_own(tmp_path):
    (mine := tmp_path / "mine.toml").write_text("depth = 3 # mine\n")
    for options, comments in (
        ({"typed": mine}, ["mine"]),
        ({}, ["theirs"]),
        ({"keep_comments": False}, []),
    ):
        (theirs := tmp_path / "theirs.toml").write_text("depth = 5 # theirs\n")
        save_experiment(load_experiment(mine), theirs, **options)
        assert re.findall("# (.*)", theirs.read_text()) == comments
        assert load_experiment(theirs).shared == {"depth": 3}


def test_a_ghost_with_no_start_or_stop_covers_its_whole_run():
    (ghost,) = parse_experiment("steps = 50\n[[ghost]]\nsteps = 30\n").ghosts
    assert (ghost.start, ghost.stop) == (0, 30)
