import pytest

from normlab import engine
from normlab.engine.experiments.view import Export
from normlab.engine.studies.trained import trained_points
from normlab.engine.wording.labels import swept_caption, swept_labels
from normlab.engine.wording.remarks import alike_note
from normlab.gui.figures.rendering import laid_out, painted_texts
from normlab.gui.plot_data import PlotData, RaceResult
from tests.helpers import tiny


def labels_of(experiment):
    return swept_labels(trained_points(experiment, experiment.grid), experiment.grid)


@pytest.mark.parametrize(
    ("key", "own", "swept"),
    [
        ("depth", [1, 12], [2]),
        ("lr", [0.1, 0.2], [1e-3, 1e-2]),
        ("steps", [10, 20], 5),
        ("schedule", ["cosine", "linear"], "constant"),
        ("norm", ["dyt", "rmsnorm"], ["layernorm"]),
        ("placement", ["post", "keel"], ["pre", "deepnorm"]),
        ("architecture", ["gpt1", "llama"], ["gpt2", "llama"]),
        ("model", ["textbook", "transformer"], ["transformer"]),
    ],
)
def test_a_replaced_setting_is_not_named_and_leaves_the_runs_alike(key, own, swept):
    runs = [{"name": name, key: value} for name, value in zip("AB", own, strict=True)]
    experiment = tiny(run=runs, sweep={key: swept})
    assert {label.removesuffix(" · pre-norm") for label in labels_of(experiment)} == {"A", "B"}
    assert "are now alike" in alike_note(experiment, experiment.grid)
    assert not alike_note(experiment)


def test_what_the_sweep_leaves_alone_is_still_named():
    experiment = tiny(run=[{"depth": 1}, {"depth": 3}], sweep={"lr": [1e-3, 1e-2]})
    assert labels_of(experiment) == ["pre-norm, 1 block", "pre-norm, 3 blocks"]
    assert not alike_note(experiment, experiment.grid)


def test_a_caption_leaves_out_what_follows_from_a_swept_setting():
    experiment = tiny(schedule="cosine", sweep={"lr": [1e-2, 1e-1]})
    caption = swept_caption(experiment, experiment.grid)
    assert ("cosine" in caption, "lr" in caption) == (True, False)


@pytest.mark.filterwarnings("ignore:The runs")
@pytest.mark.parametrize(
    ("swept", "names"), [(["keel"], {"keel", "keel 2"}), (["keel", "none"], {"run 1", "run 2"})]
)
def test_runs_are_not_named_after_a_replaced_placement(qapp, swept, names):
    experiment = tiny(steps=2, sweep={"placement": swept, "lr": [1e-3, 1e-2]})
    result = engine.sweep(experiment, jobs=1)
    assert {row["run"] for row in result.rows()} == {row.name for row in result.summary()} == names
    data = PlotData(experiment, RaceResult.empty(experiment), experiment.view, sweep=result)
    for name in ("sweep", "map", "sweep-curves"):
        with laid_out(name, data, Export()) as figure:
            figure.grab()
            said = " ".join(painted_texts(figure))
        assert ("pre" in said, "post" in said, "now alike" in said) == (False, False, True)
