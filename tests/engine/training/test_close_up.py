"""The close-up's numbers, held to a model whose branches add a known vector."""

import numpy as np
import pytest

from normlab.engine.model.transformer import build_model
from normlab.engine.text.corpus import load_corpus
from normlab.engine.training.close_up import close_up
from tests.helpers import tiny

PUSH = np.array([2.0, -2, 2, -2, 2, -2, 2, -2])[:, None]


class Adds:
    def __init__(self, vector):
        self.vector = vector

    def forward(self, x):
        return np.zeros_like(x) + self.vector


def seen_with(equation):
    """Attention adds nothing, and each of the two MLPs adds PUSH. Also gives the centred input."""
    settings = tiny(equation=equation).plans[0].settings
    corpus = load_corpus(settings)
    model = build_model(settings.design(len(corpus.alphabet)), batch=4)
    x = np.random.default_rng(0).normal(size=(8, 16))
    x -= x.mean(axis=0)
    model.embedding.x = x.astype(model.weights.values.dtype)
    model.embedding.forward = lambda tokens: model.embedding.x
    for block in model.blocks:
        block.attention_sublayer.function = Adds(np.float32(0))
        block.mlp_sublayer.function = Adds(PUSH.astype(np.float32))
    return close_up(model, corpus, corpus.validation[:16].reshape(4, 4), 0), x


def test_post_norm_divides_each_sum_and_the_divisors_multiply():
    seen, x = seen_with("Norm(x + F(x))")
    first = x / x.std(axis=0) + PUSH
    second = first / first.std(axis=0) + PUSH
    divisors = [each.std(axis=0).mean() for each in (x, first, second)]
    assert (seen.push, seen.shared_share) == pytest.approx((2, 1))
    assert seen.divisor == pytest.approx(divisors[1], rel=1e-3)
    assert seen.stack.total_divisor == pytest.approx(np.prod(divisors), rel=1e-3)
    assert seen.closer > 1.5
    for token in seen.tokens:
        assert token.leaving == pytest.approx((1, token.summed.angle), rel=1e-3)
        assert np.isclose(first.std(axis=0), token.summed.size, rtol=1e-3).any()
    before, _, numbers, divided = seen.rescaling
    assert divided == pytest.approx(np.array(numbers) / before.size, rel=1e-3)


def test_pre_norm_keeps_the_differences_and_divides_once():
    seen, x = seen_with("x + F(Norm(x))")
    assert (seen.divisor, seen.closer) == pytest.approx((1, 1), rel=1e-4)
    assert seen.stack.total_divisor == pytest.approx((x + 2 * PUSH).std(axis=0).mean(), rel=1e-3)


def test_a_norm_on_the_skip_path_divides_before_the_push():
    seen, x = seen_with("2*Norm(x) + F(Norm(x))")
    first = 2 * x / x.std(axis=0) + PUSH
    last = 2 * first / first.std(axis=0) + PUSH
    divisors = [x.std(axis=0).mean(), 2, first.std(axis=0).mean(), 2]
    assert seen.stack.skip_divisors == pytest.approx(divisors, rel=1e-3)
    assert np.isnan(seen.stack.divisors).all()
    total = np.prod(divisors) * last.std(axis=0).mean()
    assert seen.stack.total_divisor == pytest.approx(total, rel=1e-3)
    assert [token.skipped.size for token in seen.tokens] == pytest.approx([2] * 3, rel=1e-3)


def test_batchnorm_divides_each_feature_and_takes_the_push_away():
    seen, x = seen_with("BatchNorm(x + F(x)) if mlp else x + F(x)")
    assert seen.divisor == pytest.approx(x.std(axis=1).mean(), rel=1e-3)
    assert seen.closer == pytest.approx(np.sqrt(x.var(axis=1).mean()), rel=1e-3)
    assert seen.rescaling is None


def test_center_divides_nothing():
    seen, _ = seen_with("Center(x + F(x))")
    assert (seen.divisor, seen.stack.total_divisor) == (1, 1)
    assert np.isnan(seen.stack.divisors).all()
    assert seen.closer == pytest.approx(1, rel=1e-4)


def test_with_no_skip_path_only_the_branch_arrives():
    seen, _ = seen_with("Norm(F(x))")
    assert not seen.stack.entering.any()
    for token in seen.tokens:
        assert (*token.skipped, token.summed.size) == pytest.approx((0, 0, 2))


@pytest.mark.parametrize(
    "equation", ["Norm(x + F(x))", "x + F(Norm(x))", "2*Norm(x) + F(x)", "BatchNorm(x + F(x))"]
)
def test_the_inputs_share_is_what_the_divisions_leave_of_it(equation):
    seen, x = seen_with(equation)
    weight = 2**4 if equation.startswith("2") else 1
    expected = weight * x.std(axis=0).mean() / seen.stack.total_divisor
    assert seen.stack.own_share == pytest.approx(expected, rel=0.2)
    assert seen.stack.own[0] == pytest.approx(seen.stack.entering[0], rel=1e-3)


def test_pre_norm_keeps_the_inputs_part_whole_and_no_skip_path_keeps_none():
    seen, x = seen_with("x + F(Norm(x))")
    assert seen.stack.own == pytest.approx([x.std(axis=0).mean()] * 4, rel=1e-3)
    assert seen_with("Norm(F(x))")[0].stack.own_share == 0


def test_the_pairs_angles_are_those_of_two_of_the_tokens():
    seen, x = seen_with("x + F(Norm(x))")
    corpus = load_corpus(tiny().plans[0].settings)
    symbols = np.array([corpus.alphabet[token] for token in corpus.validation[:16]])
    first, second = (symbols == symbol for symbol in seen.pair.symbols)
    units = [each / np.linalg.norm(each, axis=0) for each in (x, x + PUSH, x + 2 * PUSH)]
    cosines = np.array([(each[:, first].T @ each[:, second]).ravel() for each in units])
    assert len(set(seen.pair.symbols)) == 2
    assert np.isclose(cosines.T, np.cos(seen.pair.angles), atol=1e-5).all(axis=1).any()
