import numpy as np
import pytest

from normlab.engine.experiments.plan import RunPlan
from normlab.engine.model.overflows import Site
from normlab.engine.model.precisions import EMULATED, PRECISIONS
from normlab.engine.model.transformer import build_model
from normlab.engine.optimizing.optimizers import Optimizer
from normlab.engine.settings.table import Settings
from tests.reference.cases import (
    FIXTURES,
    SIXTEEN_BIT_CASES,
    SIXTEEN_BIT_SEEDS,
    awkward_floats,
    sixteen_bit_model,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
WINDOWS = np.array([[0, 1, 2]])


def rounded(precision, x, in_place=False):
    x = np.array(x, np.float32)
    out = x if in_place else np.empty_like(x)
    PRECISIONS[precision].rounding(x, out, np.empty_like(x))
    return out


def assert_same_bits(ours, theirs):
    """PyTorch's own NaNs differ from one processor to another."""
    numbers = ~np.isnan(theirs)
    np.testing.assert_array_equal(np.isnan(ours), ~numbers)
    np.testing.assert_array_equal(ours[numbers].view(np.uint32), theirs[numbers].view(np.uint32))


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("precision", EMULATED)
def test_rounding_gives_the_bits_of_pytorchs_stored_casts(precision, in_place):
    theirs = np.load(FIXTURES / "sixteen-bits.npz")[precision]
    by_exponent = [rounded(precision, row, in_place) for row in awkward_floats()]
    assert_same_bits(np.array(by_exponent), theirs)
    assert_same_bits(rounded(precision, awkward_floats(), in_place), theirs)


def test_float16_overflows_from_65520():
    assert rounded("float16", [65_519.996, 65_520, -65_520]).tolist() == [65_504, np.inf, -np.inf]


@pytest.mark.pytorch
@pytest.mark.parametrize("precision", EMULATED)
def test_rounding_gives_the_bits_of_pytorchs_casts(precision):
    import torch

    drawn = np.random.default_rng(0).integers(0, 2**32, 500_000, np.uint32).view(np.float32)
    floats = np.append(drawn, awkward_floats())
    for x in (floats, floats[abs(floats) < 2**15]):  # Float16 has a quicker way for the second.
        theirs = torch.tensor(x).to(getattr(torch, precision)).float().numpy()
        assert_same_bits(rounded(precision, x), theirs)


def distance_from_pytorch(case, seed):
    settings, model, windows = sixteen_bit_model(case, seed)
    torch, weights = np.load(FIXTURES / "sixteen-bits.npz"), model.weights
    ours = {"logits": model.logits(windows[:, :-1]).T.copy()}
    model.loss(windows)
    model.backward()
    ours["grads"] = weights.grads.copy()
    Optimizer("sgd", weights, model.design).update(0, RunPlan("", settings).tuning_at(0))
    ours["after"] = weights.values
    pairs = [(values, torch[f"{case} {key}"][seed]) for key, values in ours.items()]
    return np.max([np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in pairs])


@pytest.mark.parametrize("case", SIXTEEN_BIT_CASES)
def test_a_step_is_that_of_pytorch_rounding_in_the_same_places(case):
    """Float32's last bit can tip a rounding on a few seeds. A missing rounding shows on all."""
    distances = [distance_from_pytorch(case, seed) for seed in SIXTEEN_BIT_SEEDS]
    assert np.min(distances) < 5e-6
    assert np.max(distances) < 0.05


def plain_model(precision="float16"):
    """Each token is (1, 1), or (2, 2) for token 1, and every matrix in a block is 0."""
    sizes = {"depth": 2, "width": 2, "heads": 1, "hidden": 2, "context": 2}
    model = build_model(Settings(placement="none", precision=precision, **sizes).design(3), 1)
    model.weights["embed"].value[...] = [[1], [2], [1]]
    model.weights["head"].value[...] = 1
    return model


def with_matrices(model, matrices):
    for name, value in matrices.items():
        model.weights[name].value[...] = value
    return model


@pytest.mark.parametrize(
    ("matrices", "site"),
    [
        ({"blocks.1.attn.v": 3e4}, Site(2, "attn.qkv")),
        ({"blocks.0.attn.q": 200, "blocks.0.attn.k": 200}, Site(1, "attn.scores")),
        ({"blocks.0.attn.v": 200, "blocks.0.attn.o": 200}, Site(1, "attn.o")),
        ({"blocks.1.mlp.up": 7e4}, Site(2, "mlp.up")),
        ({"blocks.0.mlp.up": 200, "blocks.0.mlp.down": 200}, Site(1, "mlp.down")),
        ({"head": 3e4}, Site(None, "head")),
        ({"blocks.0.mlp.up": -3e4, "head": 3e4}, Site(None, "head")),  # ReLU absorbs the first.
    ],
)
def test_the_product_that_overflowed_is_named(matrices, site):
    model = with_matrices(plain_model(), matrices)
    assert not np.isfinite(model.loss(WINDOWS))
    assert model.overflow(WINDOWS) == site
    assert np.isfinite(with_matrices(plain_model("bfloat16"), matrices).loss(WINDOWS))


def test_a_nan_from_elsewhere_is_no_overflow():
    model = with_matrices(plain_model(), {"blocks.0.attn.o": np.nan, "head": 7e4})
    assert np.isnan(model.loss(WINDOWS))
    assert model.overflow(WINDOWS) is None


def test_a_masked_score_cannot_overflow():
    """Only the first token has a query, and only the second a key."""
    matrices = {
        "embed": [[1, 0], [0, 1], [0, 0]],
        "blocks.0.attn.q": [[1000, 0], [0, 0]],
        "blocks.0.attn.k": [[0, 1000], [0, 0]],
    }
    assert np.isfinite(with_matrices(plain_model(), matrices).loss(WINDOWS))
