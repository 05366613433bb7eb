"""Real training at the default size. `normlab lessons --check` covers more scenes and seeds."""

from statistics import fmean

import pytest

from normlab.engine import Verdict, build_experiment, probe, sweep
from normlab.engine.wording.verdict_sentences import explain
from tests.helpers import histories

SEEDS = [0, 1]


def verdicts(**values):
    """For each run, the set of its verdicts over the seeds and rates."""
    result = sweep(build_experiment(**values))
    return {
        plan.name: {
            cell_result.verdict for cell, cell_result in result.cells.items() if cell.run == run
        }
        for run, plan in enumerate(result.experiment.plans)
    }


@pytest.mark.rehearsal
@pytest.mark.parametrize(
    ("values", "pre", "post"),
    [
        ({"lr": 1e-3, "steps": 120}, "learning", "learning"),
        ({"lr": 1e-5, "steps": 100}, "slow", "slow"),
        ({"lr": 10, "optimizer": "sgd"}, "diverged", "diverged"),
    ],
)
def test_where_the_placements_agree(values, pre, post):
    assert verdicts(**values, sweep={"seed": SEEDS}) == {"pre": {pre}, "post": {post}}


def test_a_collapse_is_explained_by_its_own_numbers():
    post = histories(build_experiment(placement="post", lr=1e-2, steps=80), diagnostics=True)[
        "post"
    ]
    assert post.verdict() is Verdict.COLLAPSED
    assert post.profile("grad_norm")[0] < post.profile("grad_norm", 0)[0] / 1000
    assert "Never learned. Stuck at the baseline." in explain(post, 2.87)
    assert "The signal that tells tokens apart is down to" in explain(post, 2.87)
    assert "Stuck" not in explain(post, 2.87, step=20)  # too early to tell


@pytest.mark.parametrize("seeds", [[0, 1, 2], [3, 4, 5]])
def test_depth_at_initialisation(seeds):
    runs = [{"placement": p} for p in ("pre", "post", "deepnorm")]
    rows = list(probe(build_experiment(lr=1e-4, run=runs, sweep={"depth": [2, 24], "seed": seeds})))

    def at(run, measure, depth):
        return fmean(getattr(row, measure) for row in rows if (row.run, row.depth) == (run, depth))

    def growth(run, measure):
        return at(run, measure, 24) / at(run, measure, 2)

    assert growth("pre", "last_grad") < 0.6
    assert growth("post", "last_grad") > 0.95
    assert growth("pre", "residual_rms") > 2.5
    assert growth("post", "residual_rms") == pytest.approx(1, abs=1e-3)
    for rival in ("pre", "deepnorm"):
        assert growth("post", "logit_change") > growth(rival, "logit_change")
        assert at("post", "logit_change", 24) > 2 * at(rival, "logit_change", 24)
