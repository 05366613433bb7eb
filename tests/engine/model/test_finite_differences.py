"""The gradients of random models and random equations, against finite differences."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from normlab.engine.formats.experiment_file import build_experiment
from normlab.engine.model.initial import draw_weights
from normlab.engine.model.transformer import build_model
from normlab.engine.model.wiring import NORM_NAMES
from normlab.engine.settings.table import SETTINGS
from normlab.engine.training.flow import FlowObserver
from tests.reference.cases import SMALL


def check_gradients(values, alphabet):
    settings = build_experiment(**SMALL | {"width": 8} | values).plans[0].settings
    random = np.random.default_rng(settings.seed)
    model = build_model(settings.design(alphabet), settings.batch)
    draw_weights(model.weights, model.design, settings.init, settings.seed)
    model.weights.values += 0.1 * random.standard_normal(model.weights.values.shape)
    model.weights.grads[:] = np.nan  # An update leaves rubbish there, so each must be written.
    windows = random.integers(0, alphabet, (settings.batch, settings.context + 1))

    def objective(observer=None):
        loss = model.loss(windows, observer)
        return loss + settings.z_loss * np.mean(model.cross_entropy.log_z**2)

    objective(observer := FlowObserver(model))
    model.backward(settings.z_loss, observer)
    for name, each in model.weights.named.items():
        start, nudge = each.value.copy(), 1e-7 * random.standard_normal(each.shape)
        each.value[...] = start + nudge
        above = objective()
        each.value[...] = start - nudge
        below = objective()
        each.value[...] = start
        assert (above - below) / 2 == pytest.approx(
            np.vdot(each.grad, nudge), rel=1e-5, abs=2e-14 * max(1, above)
        ), name


def options(*keys):
    return {key: st.sampled_from(SETTINGS[key].kind.options) for key in keys}


@hypothesis_settings(max_examples=70)
@given(
    st.fixed_dictionaries(
        {
            **options("placement", "norm", "activation", "init", "position", "qk_norm_over"),
            **dict.fromkeys(["qk_norm", "bias", "tie", "scale_embedding"], st.booleans()),
            "hidden": st.sampled_from([None, 4, 8, 12]),
            "z_loss": st.sampled_from([0, 0.1]),
            "depth": st.integers(1, 4),
            "heads": st.sampled_from([1, 2]),
            "context": st.integers(1, 8),
            "batch": st.integers(1, 3),
            "seed": st.integers(0, 1000),
        }
    ),
    st.sampled_from([7, 8, 24, 32]),  # also the sizes of other layers, whose buffers are shared
)
def test_any_placement(values, alphabet):
    check_gradients(values, alphabet)


@st.composite
def sublayers(draw):
    def normed(term):
        name = draw(st.none() | st.sampled_from([*NORM_NAMES.values()]))
        gain = "" if name in (None, "Center") else draw(st.sampled_from(["", ", gain=False"]))
        return f"{name}({term}{gain})" if name else term

    def times(term):
        return draw(st.sampled_from(["", "", "0.5*", "-1.5*", "block*", "1/sqrt(N)*"])) + term

    gate = draw(st.sampled_from(["", "", "gate*"]))
    branch = times(gate + normed(f"F({times(normed('x'))})"))
    terms = [branch] if draw(st.integers(0, 3)) == 3 else [times(normed("x")), branch]
    return normed(" + ".join(draw(st.permutations(terms))))


@hypothesis_settings(max_examples=60)
@given(
    sublayers(),
    st.sampled_from(["attention", "mlp", "block > 1"]),
    sublayers(),
    st.fixed_dictionaries(
        {
            **options("norm"),
            **dict.fromkeys(["qk_norm", "bias"], st.booleans()),
            "hidden": st.sampled_from([8, 12]),
            "seed": st.integers(0, 1000),
        }
    ),
)
def test_any_equation(first, test, second, values):
    check_gradients(values | {"equation": f"{first} if {test} else {second}"}, alphabet=8)
