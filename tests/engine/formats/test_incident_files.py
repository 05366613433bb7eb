import json
from dataclasses import replace

import numpy as np
import pytest
from safetensors import safe_open

from normlab.engine import InputError, load_experiment, run, save_experiment
from normlab.engine.experiments.grid import Grid
from normlab.engine.experiments.incident import Incident
from normlab.engine.experiments.plan import Ghost
from normlab.engine.formats.experiment_file import parse_experiment, portable_toml
from normlab.engine.formats.outputs import write_state, write_weights
from normlab.engine.training.history import History
from normlab.engine.wording.differences import differences
from normlab.engine.wording.labels import caption, fairness
from normlab.engine.wording.remarks import remarks
from tests.helpers import tiny

JUNK, RESTART = Incident(10, "junk"), Incident(12, "lost-optimizer")
JUNK_ENTRY = {"step": 10, "kind": "junk"}
TYPED = """\
# the restart
[[Incident]]
Step = "12"
kind = "Lost–Optimiser"  # as on Tuesday
run = "Post-LN"

# the bad shard
[[Incident]]
step = 10
KIND = "Junk"
"""


def incidents(experiment):
    return [plan.incidents for plan in experiment.plans]


def test_they_are_read_as_typed_and_written_with_ghosts():
    experiment = parse_experiment(TYPED)
    assert incidents(experiment) == [(JUNK,), (JUNK, RESTART)]
    experiment = replace(experiment, ghosts=(Ghost(experiment.plans[1], 10, 30),))
    assert parse_experiment(portable_toml(experiment)) == experiment


def test_saving_keeps_their_comments_in_place(tmp_path):
    (path := tmp_path / "mine.toml").write_text(TYPED, encoding="utf-8")
    added = Incident(30, "repeated", 2)
    edited = load_experiment(path).with_incidents([(JUNK, added), (added, RESTART, JUNK)])
    save_experiment(edited, path)
    text = path.read_text(encoding="utf-8")
    assert load_experiment(path) == edited
    assert '"Lost–Optimiser"  # as on Tuesday' in text
    assert "# the bad shard\n[[Incident]]\nstep = 10" in text


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([{"step": 1, "kind": "fire"}], "kind must be one of junk, repeated, lost-optimizer"),
        ([{"step": 1}], "needs kind, one of junk"),
        ([{"kind": "junk"}], "needs step"),
        ([JUNK_ENTRY | {"step": -1}], "step must be a whole number from 0"),
        ([JUNK_ENTRY | {"steps": 0}], "steps must be a whole number from 1"),
        ([JUNK_ENTRY | {"steps": [10, 12]}], "steps must be a whole number from 1"),
        ([JUNK_ENTRY | {"run": "mine"}], r"run in \[\[incident\]\]"),
        ([JUNK_ENTRY, {"step": 14, "kind": "repeated", "run": "pre"}], "two incidents overlap"),
        ([{"step": 1, "kind": "lost-optimizer", "steps": 3}], "happens once"),
        ([JUNK_ENTRY | {"step": 5 * k} for k in range(51)], "at most 50 incidents, not 51"),
        ([JUNK_ENTRY] * 401, "at most 400 incidents"),
    ],
)
def test_a_bad_one_is_refused_by_its_cause(entries, message):
    with pytest.raises(InputError, match=message):
        tiny(incident=entries)


def test_one_that_cannot_strike_gets_a_remark():
    assert remarks(tiny(steps=11, incident=JUNK_ENTRY)) == []
    (late,) = remarks(tiny(steps=10, incident=JUNK_ENTRY))
    assert late == "The incident at step 10 has no effect: the run ends before it, after 10 steps."
    (swept,) = remarks(tiny(incident=JUNK_ENTRY), Grid({"lr": (1e-3,)}, {"steps": 8}))
    assert "the sweep's cells end before it" in swept
    said = remarks(tiny(model="textbook", incident=JUNK_ENTRY))
    assert any(each.startswith("Incidents have no effect on the textbook") for each in said)


def test_runs_that_differ_only_in_one_are_told_apart():
    spared = tiny(run=[{"name": "a"}, {"name": "b"}])
    struck = spared.with_incidents([(), (JUNK,)])
    assert remarks(spared) and not remarks(struck)
    assert differences(spared, struck) == "5 junk batches at step 10 (b)"
    assert differences(struck, spared) == "without 5 junk batches at step 10 (b)"
    assert "same batches but for the bad ones" in fairness(struck)


def test_a_caption_names_only_those_that_strike():
    experiment = tiny(incident=[JUNK_ENTRY, {"step": 40, "kind": "repeated"}])
    assert caption(experiment).endswith("· 5 junk batches at step 10")
    assert "junk" not in caption(experiment, ignore=["changes"])  # as before the first step


def test_a_summary_lists_each_runs_own():
    pre, post = run(tiny(steps=11, incident=JUNK_ENTRY | {"run": "post"})).summary()
    assert ("incidents" in pre, post["incidents"]) == (False, [JUNK_ENTRY | {"steps": 5}])


def test_a_new_run_takes_the_common_ones_and_a_copy_takes_all():
    experiment = parse_experiment(TYPED).with_new_run(placement="deepnorm").with_copy_of(1)
    assert incidents(experiment)[2:] == [(JUNK,), (JUNK, RESTART)]


def test_saved_states_and_weights_record_them(tmp_path):
    plan = tiny(incident={"step": 3, "kind": "repeated", "steps": 2}).plans[0]
    write_state(tmp_path / "state.npz", plan)
    batches = np.load(tmp_path / "state.npz")["batches"]
    assert np.flatnonzero((batches == batches[..., :1]).all(axis=(1, 2))).tolist() == [3, 4]
    write_weights(tmp_path / "weights", History(plan), {"embed": np.zeros(1)})
    with safe_open(tmp_path / "weights", "np") as file:
        stored = json.loads(file.metadata()["incidents"])
    assert stored == [{"step": 3, "kind": "repeated", "steps": 2}]
