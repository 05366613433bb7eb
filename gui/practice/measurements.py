"""What a student may look at. None of these pictures shows a setting but the rate and the depth."""

from typing import NamedTuple

from normlab.engine.experiments.view import View


class Measurement(NamedTuple):
    label: str
    explanation: str
    view: View


def _over_steps(name: str, log: bool = False) -> View:
    return View("inside", curves=(name,), log=log)


LOSS = Measurement(
    "Loss",
    "How surprised the model is by the next character of its training text. A healthy loss falls "
    "well below the dashed line, which is only guessing. The strip below is the learning rate.",
    View("train"),
)
_SIGNAL = Measurement(
    "Signal",
    "How much still tells one token from another inside the model. Near 0, the model has lost "
    "its input and can only guess.",
    _over_steps("signal", log=True),
)
_SIGNAL_BY_BLOCK = Measurement(
    "Signal by block",
    "The signal after each block, from the input to the output. There is one dot for each block. "
    "In a healthy run, plenty is left after the last.",
    View("inside", metric="signal"),
)
MEASUREMENTS = (
    LOSS,
    Measurement(
        "Validation",
        "The dots are the loss on text that training never saw, and the pale lines the training "
        "loss. In a healthy run they fall together.",
        View("train", validation=True),
    ),
    _SIGNAL,
    Measurement(
        "Push",
        "What the blocks add to every token alike. A token has length 1, so a push far above 1 "
        "drowns it.",
        _over_steps("push", log=True),
    ),
    Measurement(
        "Gradient",
        "The length of the gradient: how hard each batch pulls on the weights. A bad batch pulls "
        "very hard, and a model that has lost its input hardly at all.",
        _over_steps("grad_norm", log=True),
    ),
    Measurement(
        "Weights' moves",
        "How far a weight moves in one step, as a share of the learning rate. A fresh optimiser "
        "starts at 1, and a healthy run then settles at about 0.1 to 0.5.",
        _over_steps("update_size"),
    ),
    Measurement(
        "Unmoved weights",
        "The share of the weights that a step leaves exactly as they were. In a healthy run it is "
        "near 0.",
        _over_steps("unmoved"),
    ),
    _SIGNAL_BY_BLOCK,
    Measurement(
        "Skip path",
        "How much of the gradient the skip paths alone carry back to each block. It is 1 if "
        "nothing stands on them, and less if norms do.",
        View("inside", metric="skip_gain"),
    ),
)
# The Lab's own pictures of the signal write out each run's equation.
_STAND_INS = {"lab": _SIGNAL, "signal": _SIGNAL_BY_BLOCK}


def _subject(view: View) -> tuple[object, ...]:
    return view.show, view.validation, view.curves[:1] or view.metric


def measurement_in(view: View) -> Measurement:
    """The one that shows what a fault's view does."""
    by_subject = {_subject(each.view): each for each in MEASUREMENTS}
    return _STAND_INS.get(view.show) or by_subject[_subject(view)]
