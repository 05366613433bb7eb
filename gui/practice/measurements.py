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
    "How surprised the model is by the next character. A healthy loss falls well below the dashed "
    "baseline. Thin lines show every step, and thick ones the trend.",
    View("train"),
)
MEASUREMENTS = (
    LOSS,
    Measurement(
        "Validation",
        "The dots are the loss on text that training never saw, and the pale lines are the "
        "training loss. In a healthy run they fall together.",
        View("train", validation=True),
    ),
    Measurement(
        "Signal",
        "How much still tells one character of the input from another, averaged over the blocks. "
        "It falls far below the healthy run's when a model loses its input.",
        _over_steps("signal", log=True),
    ),
    Measurement(
        "Signal by block",
        "The signal after each block, with one dot for each. In a healthy run, plenty is left "
        "after the last. It fades in any run that only guesses, so count the blocks too.",
        View("inside", metric="signal"),
    ),
    Measurement(
        "Push",
        "What the blocks add to every character's vector alike. A normed vector has length 1, so "
        "a push of several times that can drown it.",
        _over_steps("push", log=True),
    ),
    Measurement(
        "Gradient",
        "The length of the gradient, which is how hard a batch of text pulls on the weights. "
        "In a healthy run it changes slowly.",
        _over_steps("grad_norm", log=True),
    ),
    Measurement(
        "Weights' moves",
        "How far a weight moves in one step, as a share of the learning rate. It starts at 1 with "
        "a fresh optimiser. In a healthy run it then settles, and stays level.",
        _over_steps("update_size"),
    ),
    Measurement(
        "Unmoved",
        "The share of the weights that a step leaves exactly as they were. In a healthy run it is "
        "near 0. It can also rise late in a run that only guesses, so look at the start.",
        _over_steps("unmoved"),
    ),
    Measurement(
        "Skip path",
        "How much of the gradient the skip paths, which go round the blocks, carry back. It is 1 "
        "with pre-norm and less with post-norm. A ▼ on the floor is 0, or too small to draw.",
        View("inside", metric="skip_gain"),
    ),
)


def _subject(view: View) -> tuple[object, ...]:
    return view.show, view.validation, view.curves[:1] or view.metric


def measurement_in(view: View) -> Measurement:
    """The one that shows what a fault's view does."""
    return {_subject(each.view): each for each in MEASUREMENTS}[_subject(view)]
