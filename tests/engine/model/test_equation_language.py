"""The language of equations. Python's own evaluation of the same text is the reference."""

import ast
import math
import pickle
import random
from functools import partial

import numpy as np
import pytest

from normlab.engine.base.errors import InputError
from normlab.engine.model.equation import EquationError, check_equation, equation_wirings
from normlab.engine.model.equation_edits import with_socket
from normlab.engine.model.equation_syntax import tidy
from normlab.engine.model.placements import PLACEMENTS, placement_of
from normlab.engine.model.wiring import NORM_NAMES, SOCKETS
from normlab.engine.wording.equations import as_mathematics, marked

DEPTH, GATE, X = 3, 0.7, np.array([0.3, -1.1, 0.8])


def stand_in(kind, x, gain=True):
    """No two are alike and none is linear, so a part in the wrong place changes the result."""
    shift = ["F", *NORM_NAMES].index(kind) + (0 if gain or kind == "center" else 0.5)
    return np.sin(x + shift) + 0.1 * x


def by_python(text, block, attention):
    names = {name: partial(stand_in, kind) for kind, name in (NORM_NAMES | {"F": "F"}).items()}
    names |= {"x": X, "gate": GATE, "N": DEPTH, "block": block, "sqrt": math.sqrt, "log": math.log}
    return eval(text, names | {"attention": attention, "mlp": not attention})


def by_wiring(wiring):
    def normed(socket, x):
        spec = wiring.norm_at(socket)
        return stand_in(spec.kind, x, spec.gain) if spec else x

    branch = wiring.branch * normed("branch", stand_in("F", wiring.scale * normed("in", X)))
    return normed("out", wiring.skip * normed("skip", X) + (GATE if wiring.rezero else 1) * branch)


def assert_means_what_python_does(text):
    for index, wiring in enumerate(equation_wirings(text, DEPTH)):
        expected = by_python(text, index // 2 + 1, index % 2 == 0)
        assert by_wiring(wiring) == pytest.approx(expected, rel=1e-7, abs=1e-7), text


class Writer(random.Random):
    """Writes random equations of the form."""

    def number(self):
        simple = ["2", "0.5", "N", "block", "3e-1"]
        worked_out = ["2**-block", "(-2**2)", "sqrt(2*N)", "log(N + block)", "(7 // block % 4 + 1)"]
        return self.choice([*simple, *worked_out, f"(2 if {self.test()} else -block)"])

    def test(self):
        simple = ["attention", "mlp", "block <= 2", "1 < block < N", "block % 2 != 0", "N == block"]
        first, second = self.choices([*simple, "(block > 1 and 1/(block - 1) >= 1)"], k=2)
        return self.choice([first, f"not {first}", f"{first} or not {second} and mlp"])

    def either(self, write):
        return f"({write()} if {self.test()} else {write()})" if self.random() < 0.2 else write()

    def normed(self, term):
        name, option = self.choice([*NORM_NAMES.values()]), self.choice(["", "", ", gain=False"])
        return self.choice([term, f"{name}({term}{option})"])

    def scaled(self, term):
        a, b = self.number(), self.number()
        return self.choice([term, f"-{term}", f"{a}*{term}", f"{term}/{a}", f"{a}*{term}*{b}"])

    def stream(self):
        return self.either(lambda: self.scaled(self.normed("x")))

    def branch(self):
        term = self.scaled(self.normed(f"F({self.stream()})"))
        return self.choice([term, term, f"gate*{term}", f"{term}*(gate/2)"])

    def sublayer(self):
        terms = self.sample([self.stream(), self.either(self.branch)], 2)
        total = self.choice([" + ", " - "]).join(terms)
        return self.normed(self.choice([total, self.scaled(f"({total})"), self.branch()]))

    def anything(self, size=4):
        if not size or self.random() < 0.2:
            return self.choice(["x", "x", "F(x)", "F(x)", "gate", "2", "block", "0", "mlp"])
        a, b = self.anything(size - 1), self.anything(size - 1)
        sign = self.choice(["+", "+", "+", "-", "*", "*", "/", "**", "%", "<", "if mlp else"])
        return self.choice([f"{a} {sign} {b}", f"({a} {sign} {b})", f"Norm({a})", f"-{a}"])


def test_any_equation_of_the_form_means_what_python_makes_of_it():
    writer = Writer(0)
    for _ in range(250):
        text = writer.either(writer.sublayer)
        assert_means_what_python_does(text)
        assert ast.dump(ast.parse(tidy(text))) == ast.dump(ast.parse(text))
        assert tidy(as_mathematics(text)) == tidy(text)


def test_any_other_expression_is_refused_or_read_as_python_would():
    writer, accepted = Writer(1), 0
    for _ in range(1500):
        text = writer.anything()
        try:
            assert_means_what_python_does(text)
            accepted += 1
        except EquationError as error:
            assert 0 <= error.start < error.stop <= len(text)
    assert 100 < accepted < 1000


def test_mistyping_gives_nothing_worse_than_a_refusal():
    writer = Writer(2)
    for _ in range(1500):
        text = list(writer.choice([*PLACEMENTS.values()]))
        for _ in range(writer.randint(1, 3)):
            place = writer.randrange(len(text))
            text[place : place + writer.randint(0, 1)] = writer.choice("()*,=.√²½٣e_ \n\0'x2\ud800")
        try:
            check_equation("".join(text), 2)
        except EquationError as error:
            assert 0 <= error.start < error.stop <= len(text), "".join(text)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("x ← LN(2x + f(X))", "LayerNorm(2*x + F(x))"),
        ("x = x − 0,5·F(norm(x))", "x - 0.5*F(Norm(x))"),
        ("y <- x+2×F(RMS_Norm(x, GAIN=false))", "x + 2*F(RMSNorm(x, gain=False))"),
        ("Norm((2N)^¼ x + F(x))", "Norm((2*N)**(1/4)*x + F(x))"),
        ("\ufeff 𝑥\u00a0+\u2009Ｆ（x）\u200b/√N\r\n", "x + F(x)/sqrt(N)"),
        ("x + N⁻¹F(x)", "x + N**(-1)*F(x)"),
        ("1/2x + (1/2)(F(x))", "1/2*x + 1/2*F(x)"),
        ("x + gate F(x) IF Block ≤ 2\nELSE F[x]", "x + gate*F(x) if block <= 2 else F(x)"),
        ("(Norm if mlp else DyT)(x + F(x))", "(Norm if mlp else DyT)(x + F(x))"),
    ],
)
def test_equations_as_people_type_them(typed, meant):
    assert tidy(typed) == meant
    assert equation_wirings(typed, 3) == equation_wirings(meant, 3)


@pytest.mark.parametrize(
    ("typed", "part", "advice"),
    [
        ("x ← x + F(Nrom(x))", "Nrom", "Did you mean Norm"),
        ("x_{l+1} = x_l + F(x_l)", "x_l", "no subscript"),
        ("LN(x + F(x)) for attention", "for", "A if TEST else B"),
        ("x + Attn(x) + MLP(x)", "Attn", "never both at once"),
        ("x + F(x) if mlp or N else Nope(x)", "Nope", "not known"),
        ("x + α·F(x)", "α", "a number, or gate"),
        ("x ← 2·x + Norm(2·F(x))", "Norm(2·F(x))", "Put it outside"),
        ("x + F(x) + F(2x)", "F(2x)", "second F"),
        ("Norm(x)", "Norm(x)", "has no F"),
        ("2Norm(x + F(x))", "Norm(x + F(x))", "norm of a sum"),
        ("x + F(Norm(LN(x)))", "Norm(LN(x))", "second norm"),
        ("gate*x + F(x)", "x", "belongs on the branch"),
        ("x + F(x) + 1", "x + F(x) + 1", "adds a number"),
        ("x*F(x)", "x*F(x)", "by a number"),
        ("x + F(x)/2N", "F(x)/2N", "two ways"),
        ("x + F(x)/√2N", "2N", "brackets"),
        ("x + log(8,2)*F(x)", "8,2", "two ways"),
        ("N(x + F(x))", "N", "no function"),
        ("x + ln(N)*F(x)", "N", "the logarithm is log"),
        ("x + F(Norm(x)", "(Norm(x)", "closing bracket"),
        ("x + F(x))", ")", "closes no bracket"),
        ("x + F(x) if mlp", "if", "needs an else"),
        ("F(x) if block = 1 else x", "=", "=="),
        ("F(x) if block % 2 else x + F(x)", "block % 2", "no test"),
        ("F(x, gain=False)", "gain=False", "no option"),
        ("x + F(x).real", ".", "no meaning"),
        ("__import__('os')", "__import__", "not known"),
        ("x + 9**9**9*F(x)", "9**9**9", "too large"),
        ("x + 1e999*F(x)", "1e999", "too large"),
        ("x + 1/(block − 2)·F(x)", "1/(block − 2)", "divides by zero in block 2"),
        ("x + (1 - N)^.5*F(x)", "(1 - N)^.5", "no real value when N is 3"),
        ("x + log(0)*F(x)", "log(0)", "no real value"),
        ("(" * 31 + "F(x)" + ")" * 31, "(", "30 levels"),
        ("F(x)" + " " * 496 + "+ x", "+ x", "500 characters"),
        ("x ←", "x ←", "empty"),
    ],
)
def test_a_refusal_points_at_the_part_as_typed_and_says_what_would_do(typed, part, advice):
    with pytest.raises(EquationError) as caught:
        check_equation(typed, 3)
    error = pickle.loads(pickle.dumps(caught.value))
    assert typed[error.start : error.stop] == part
    assert advice in str(error)


def test_with_no_skip_path_the_outermost_norm_is_out():
    sockets = [equation_wirings(text, 1)[0].sockets for text in ("Norm(F(x))", "0*x + Norm(F(x))")]
    assert sockets == [("out",), ("branch",)]


def test_each_placement_is_known_by_its_equation_but_for_deepnorm():
    assert [text for text in PLACEMENTS.values() if tidy(text) != text] == []
    for depth in (2, 8):
        found = {name: placement_of(text, depth, "layernorm") for name, text in PLACEMENTS.items()}
        assert found == {name: name for name in PLACEMENTS} | {"deepnorm": "equation"}
    assert placement_of("F(LN(x)*block**-0.5) + x", 12, "layernorm") == "lnscale"
    assert placement_of("F(LN(x)*block**-0.5) + x", 12, "rmsnorm") == "equation"


@pytest.mark.parametrize(
    ("before", "socket", "after"),
    [
        ("Norm((2*N)**0.25*x + F(x))", "in", "Norm((2*N)**0.25*x + F(Norm(x)))"),
        ("x + gate*F(DyT(x)/N)", "branch", "x + gate*DyT(F(DyT(x)/N))"),
        ("x/2 + F(Center(x))", "skip", "Norm(x)/2 + F(Center(x))"),
        ("F(x) if mlp else x + F(x)", "out", "Norm(F(x)) if mlp else Norm(x + F(x))"),
    ],
)
def test_a_socket_is_filled_and_emptied_in_the_text(before, socket, after):
    assert with_socket(before, 4, socket, True) == after
    assert with_socket(after, 4, socket, False) == before


def test_a_click_changes_its_socket_and_nothing_else():
    writer, refused = Writer(3), 0
    for _ in range(100):
        text, socket = tidy(writer.sublayer()), writer.choice(SOCKETS)
        before = equation_wirings(text, 2)
        filled = socket not in before[-1].sockets
        try:
            after = equation_wirings(with_socket(text, 2, socket, filled), 2)
        except InputError:
            refused += socket != "skip"
            continue
        assert (socket in after[-1].sockets) == filled
        for old, new in zip(before, after, strict=True):
            assert {place for place, _ in set(old.norms) ^ set(new.norms)} <= {socket}
            assert (old.skip, old.branch, old.scale) == (new.skip, new.branch, new.scale)
    assert refused < 5


@pytest.mark.parametrize(
    "shown",
    [
        ["x + F([Norm(]x[)])", "[Norm(]x + F(x)[)]"],
        ["Norm(x + F(x))", "Norm(x + [0.3·]F(x))"],
        ["[x +] F(Norm(x))", "F(Norm(x))"],
        ["x − F(x)/√(N)"],
    ],
)
def test_the_part_that_differs_is_marked(shown):
    rows = marked([text.replace("[", "").replace("]", "") for text in shown])
    drawn = ["".join(f"[{p.text}]" if p.differs else p.text for p in row) for row in rows]
    assert drawn == [f"x ← {text}" for text in shown]
