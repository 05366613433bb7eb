"""The setting `equation`, wherever a setting can be given or is stored."""

import json

import pytest
from safetensors import safe_open

from normlab import engine
from normlab.engine import InputError
from normlab.engine.claims.expressions import evaluate
from normlab.engine.claims.measures import Measures
from normlab.engine.experiments.grid import parse_axis
from normlab.engine.experiments.lesson import Claim
from normlab.engine.formats.experiment_file import parse_experiment, parse_overrides, portable_toml
from normlab.engine.formats.sweep_results import read_sweep, write_sweep
from normlab.engine.studies.probe import probe_plans
from normlab.engine.wording import labels
from normlab.engine.wording.names import plain_value
from normlab.engine.wording.remarks import later_tokens_note
from normlab.main import main
from tests.helpers import TINY_TOML, histories, losses, read_csv, tiny

HALVED = "Norm(x + 0.5*F(x))"
MIXED = "Norm(x + F(x)) if block <= 1 else x + F(Norm(x))"


def names(experiment):
    return [plan.name for plan in experiment.plans]


def equations(experiment):
    return [plan.settings.equation_text for plan in experiment.plans]


@pytest.mark.parametrize(
    ("typed", "placement"),
    [("x ← F(norm(x)) + x", "pre"), ("LN(x + F(x))", "post"), ("DeepNorm", "deepnorm")],
)
def test_an_equation_that_matches_a_placement_has_its_name_and_its_bits(typed, placement):
    experiment = tiny(equation=typed, steps=5)
    assert (names(experiment), labels.run_label(experiment, 0)) == ([placement], placement)
    assert losses(experiment) == losses(tiny(placement=placement, steps=5))


def test_deepnorms_equation_alone_scales_no_weights():
    (plan,) = tiny(equation="Norm((2N)^.25 x + F(x))").plans
    assert (plan.name, plan.settings.wirings[0].init_scale) == ("Norm((2*N)**0.25*x + F(x))", 1)


def test_other_runs_are_named_by_their_equations_and_checks_can_name_them():
    typed = ["norm(x+.5f(x))", MIXED, "BatchNorm(x + F(x))"]
    experiment = tiny(steps=2, run=[{"equation": each} for each in typed])
    assert names(experiment) == [HALVED, "equation", "BatchNorm(x + F(x))"]
    assert [labels.plain_run_label(experiment, run) for run in range(3)] == [
        "Norm(x + 0.5·F(x))",
        "own equation · Norm(x + F(x)) if block ≤ 1 else x + F(Norm(x))",
        "BatchNorm(x + F(x)) · sees later tokens",
    ]
    measures = Measures(list(histories(experiment).values()))
    assert evaluate(Claim("", f'loss("{HALVED}") != loss("equation")'), measures).holds


def test_the_nearer_of_an_equation_a_placement_and_an_architecture_wins():
    runs = [{}, {"placement": "post"}, {"architecture": "gpt2"}]
    experiment = tiny(equation=HALVED, run=[*runs, {"architecture": "llama", "equation": MIXED}])
    assert equations(experiment) == [HALVED, "Norm(x + F(x))", "x + F(Norm(x))", MIXED]
    assert experiment.plans[3].settings.norm == "rmsnorm"
    assert set(equations(experiment.overridden({"placement": "none"}))) == {"x + F(x)"}
    assert set(equations(experiment.overridden({"equation": "F(x)"}))) == {"F(x)"}
    assert equations(tiny(placement="post", run=[{"equation": HALVED}])) == [HALVED]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"equation": HALVED, "placement": "pre"}, "only one of them"),
        ({"sweep": {"equation": [HALVED], "placement": ["pre"]}}, "only one of them"),
        ({"equation": HALVED, "pretrained": "gpt2"}, r"which has x \+ F\(Norm\(x\)\)"),
        ({"equation": HALVED, "model": "textbook"}, "only the placements pre and post"),
        ({"run": [{"equation": "x+2·norm(2F(x))"}]}, r'1: equation: "norm\(2F\(x\)\)" has a'),
        ({"equation": "x + F(x)/(N - 6)"}, "divides by zero when N is 6"),
        ({"equation": "BatchNorm(F(x))", "batch": 1, "context": 1}, "two tokens"),
        ({"equation": [HALVED]}, r"belongs under \[sweep\]"),
    ],
)
def test_what_cannot_be_is_refused_by_name(values, message):
    with pytest.raises(InputError, match=message):
        engine.build_experiment(**values)


def test_an_equation_that_fails_at_some_depth_stops_a_study_before_it_starts():
    experiment = tiny(equation="x + F(x)/(block - 5)", sweep={"depth": [2, 6]})
    for study in (probe_plans, engine.sweep):
        with pytest.raises(InputError, match="divides by zero in block 5"):
            study(experiment)


def test_a_run_that_matches_a_placement_at_one_depth_of_a_grid_shows_its_equation():
    experiment = tiny(equation=MIXED, depth=4, sweep={"depth": [2, 4], "seed": [0]})
    assert names(experiment) == ["mixln"]
    assert [plan.settings.placement for plan in probe_plans(experiment)] == ["equation", "mixln"]
    assert labels.run_label(experiment, 0) == f"mixln · {MIXED}"


def test_set_takes_commas_and_equals_signs_and_gives_one_run():
    overrides = parse_overrides(["equation=x = x + F(Norm(x, gain=False)) if block == 1 else F(x)"])
    assert equations(tiny().overridden(overrides)) == [
        "x + F(Norm(x, gain=False)) if block == 1 else F(x)"
    ]


def test_it_survives_an_export_with_its_ghosts_and_saving_keeps_its_spelling(tmp_path):
    experiment = tiny(equation=MIXED, ghost=[{"equation": HALVED}, {"equation": "LN(x + F(x))"}])
    assert parse_experiment(portable_toml(experiment)) == experiment
    path = tmp_path / "a.toml"
    path.write_text('equation = "x ← 2x + F(x)"\n', encoding="utf-8")
    engine.save_experiment(engine.load_experiment(path).with_settings({"depth": 3}), path)
    assert "x ← 2x + F(x)" in path.read_text(encoding="utf-8")


def test_result_files_hold_it_as_text_and_the_terminal_labels_center(tmp_path, capsys):
    (tmp_path / "a.toml").write_text(f'{TINY_TOML}equation = "-x + F(Center(x))"')
    words = ["run", str(tmp_path / "a.toml"), "--set", "steps=2", "--save-weights"]
    assert main([*words, "--out", str(tmp_path / "out")]) == 0
    assert "sees later tokens" in capsys.readouterr().out
    assert read_csv(tmp_path / "out/steps.csv")[0]["run"] == "'-x + F(Center(x))"
    with safe_open(tmp_path / "out/weights-0.safetensors", "numpy") as file:
        listed = engine.build_experiment(**json.loads(file.metadata()["settings"]))
    assert equations(listed) == ["-x + F(Center(x))"]


def test_a_sweep_says_which_equation_sees_later_tokens():
    experiment = tiny(sweep={"equation": ["pre", "BN(x + F(x))"]})
    assert later_tokens_note(experiment) == ""
    note = later_tokens_note(experiment, experiment.grid)
    assert note == "BatchNorm(x + F(x)) sees later tokens in training."
    on_the_axis = [plain_value("equation", each) for each in experiment.grid.axes["equation"]]
    assert on_the_axis == ["pre-norm", "BatchNorm(x + F(x)), sees later tokens"]


def test_it_is_an_axis_of_a_sweep(tmp_path):
    axis = parse_axis("equation", "deepnorm; -x+F(Norm(x, gain=False)); own | F(x)")
    experiment = tiny(steps=2, sweep={"lr": [1e-3], "equation": list(axis)})
    result = engine.sweep(experiment, jobs=1)
    write_sweep(result, tmp_path)
    rows = read_csv(tmp_path / "sweep.csv")
    shared = ["deepnorm", "'-x + F(Norm(x, gain=False))"]
    assert sorted(row["equation"] for row in rows) == sorted([*shared, "pre", *shared, "F(x)"])
    assert len({row["final_loss"] for row in rows}) == 4
    assert read_sweep(tmp_path).cells == result.cells
