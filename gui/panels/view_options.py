"""The few choices that belong to the view on show."""

from collections.abc import Mapping
from functools import partial

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QHBoxLayout, QWidget

from normlab.engine.base.errors import InputError
from normlab.engine.experiments.time_scale import batches_differ
from normlab.engine.experiments.view import METRICS, PANELS, PROBED, PROBED_HELP, View, Work
from normlab.engine.formats.schema import VIEW
from normlab.engine.training.questions import suggested_prompts, word_corpus
from normlab.gui.panels.fields import Choices, Field
from normlab.gui.panels.widgets import (
    ActionButton,
    as_button_text,
    menu_button,
    plain_label,
    row_of,
)
from normlab.gui.state import steering
from normlab.gui.state.workspace import Workspace

Options = dict[str, dict[str, object]]  # by label: the keys of the view that each sets


def _options(key: str, labels: Mapping[str, str], **also: object) -> Options:
    return {label: {key: value, **also} for value, label in labels.items()}


_MENUS: dict[str, Options] = {  # by view
    "inside": {
        **_options("metric", {name: metric.label for name, metric in METRICS.items()}, curves=()),
        "Moves and push, by step": {"curves": ("move", "push"), "over_time": False},
    },
    "signal": {
        **_options("metric", {"signal": "Signal", "push": "Signal and shared push"}, piece="all"),
        "Two tokens": {"metric": "signal", "piece": "arrows"},
    },
    "sublayer": _options(
        "piece",
        {
            "tokens": "Three tokens",
            "length": "What a norm does",
            "push": "Add the push",
            "all": "Then the norm",
            "stack": "The whole stack",
            "moves": "The weights' moves",
        },
    ),
    "depth": _options("probed", PROBED),
    "tokens": _options(
        "panel",
        dict(
            zip(PANELS, ("What comes next", "Attention", "Writing", "Training text"), strict=True)
        ),
    ),
    "sweep": _options(
        "plot",
        {
            "score": "Stability score",
            "loss": "Final loss",
            "validation": "Validation loss",
            "edge": "The edge",
        },
    ),
}
_SWITCHES = (
    "return",
    "forget",
    "clear_ghosts",
    "by_tokens",
    "validation",
    "seeds",
    "log",
    "over_time",
    "overlay",
)
_SHORT_LABELS = {"return": "Back to the lesson", "forget": "Forget my changes"}
_PANEL_FIELDS = {
    "next": {"prompt", "second_prompt"},
    "attention": {"prompt", "block", "head"},
    "writing": {"prompt"},
    "text": set[str](),
}


def _help(show: str, option: dict[str, object]) -> str:
    if show == "depth":
        return PROBED_HELP[str(option["probed"])]
    return METRICS[str(option["metric"])].hint if show == "inside" and "metric" in option else ""


def _option_shown(view: View) -> int:
    """Return the option's place in the view's menu. A value that it lacks is drawn as usual."""
    options = list(_MENUS[view.show].values())
    if (view.show == "inside" and view.curves) or (view.show, view.piece) == ("signal", "arrows"):
        return len(options) - 1
    key = next(iter(options[0]))
    values, usual = [option.get(key) for option in options], {"metric": "signal", "piece": "all"}
    return values.index(getattr(view, key) if getattr(view, key) in values else usual[key])


def next_option(view: View) -> dict[str, object]:
    """Return the change that M makes. Views with nothing to step through lead to Measurements."""
    if view.show not in _MENUS:
        return {"show": "inside"}
    options = list(_MENUS[view.show].values())
    return options[(_option_shown(view) + 1) % len(options)]


class ViewOptions(QWidget):
    def __init__(self, workspace: Workspace, actions: Mapping[str, QAction]) -> None:
        super().__init__()
        self._workspace = workspace
        self._shown: object = None
        self.menu = Choices("Measurement", "What this view shows (M).")
        self.menu.activated.connect(self._chosen)
        self.fields = {
            key: Field(name, tip, partial(self._commit, key))
            for key, name, tip in (
                (
                    "prompt",
                    "Prompt",
                    "What the models read. They see only its last `context` tokens.",
                ),
                ("second_prompt", "Second prompt", "Its predictions stand beside the first's."),
                ("block", "Block", "Which block is shown, from 1."),
                ("head", "Head", "Which of its heads, from 1."),
            )
        }
        for key, invitation in (("prompt", "Type a prompt"), ("second_prompt", "Compare another")):
            self.fields[key].setPlaceholderText(invitation)
            self.fields[key].setMinimumWidth(150)
            self.fields[key].textEdited.connect(partial(self._commit, key))
        self.suggestions = menu_button("Pick", "Pick a prompt from the held-out text.")
        self.suggestions.menu().aboutToShow.connect(self._suggest)
        # They keep to the right, so those that come and go stand first and move no other.
        self.switches = {
            name: ActionButton(actions[name], text=_SHORT_LABELS.get(name)) for name in _SWITCHES
        }
        self._parts: dict[str, QWidget] = dict(self.switches)
        self._parts["prompt"] = row_of(
            self.fields["prompt"], self.suggestions, stretch={self.fields["prompt"]: 1}
        )
        self._parts["second_prompt"] = self.fields["second_prompt"]
        for key in ("block", "head"):
            self.fields[key].setFixedWidth(44)
            self._parts[key] = row_of(plain_label(key.title()), self.fields[key])
        self._parts["menu"] = self.menu
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addStretch()
        for part in self._parts.values():
            layout.addWidget(part)

    def _chosen(self, index: int) -> None:
        self._workspace.look(**list(_MENUS[self._workspace.data.view.show].values())[index])

    def _commit(self, key: str, typed: str) -> bool:
        try:
            self._workspace.look(**{key: VIEW[key].parse(key, typed)})
        except InputError as error:
            self._workspace.notice.emit(str(error))
            return False
        return True

    def _suggest(self) -> None:
        menu = self.suggestions.menu()
        menu.clear()
        corpora = self._workspace.data.race.corpora
        corpus = word_corpus(corpora) or next(filter(None, corpora), None)
        if corpus:
            for prompt in suggested_prompts(corpus):
                menu.addAction(as_button_text(prompt), partial(self._commit, "prompt", prompt))

    def _switches_that_apply(self) -> set[str]:
        data, show = self._workspace.data, self._workspace.data.view.show
        curved = any(len(history.validations) > 2 for history in data.race.histories)
        applies = {
            "validation": show == "train" and (curved or data.view.validation),
            "by_tokens": show == "train"
            and (data.view.by_tokens or batches_differ(data.race.experiment)),
            "forget": data.view.work is Work.RACE and steering.has_own_changes(self._workspace),
            "clear_ghosts": show == "train" and bool(data.race.ghosts),
            "seeds": show == "train" and data.race.experiment.repeats > 1,
            "log": show == "train" and data.step > 0,
            "over_time": show == "inside" and (data.view.over_time or not data.view.curves),
            "overlay": show == "sweep" and data.view.plot in ("score", "loss"),
        }
        return {name for name in _SWITCHES if applies.get(name)}

    def refresh(self, pictured: bool, astray: bool) -> None:
        view = self._workspace.data.view
        shown = self._switches_that_apply()
        if astray:
            shown.add("return")
        state = (view, frozenset(shown), pictured)
        if state == self._shown:
            return
        self._shown = state
        if view.show in _MENUS:
            self.menu.set_options(list(_MENUS[view.show]))
            self.menu.set_tips(_help(view.show, each) for each in _MENUS[view.show].values())
            self.menu.setCurrentIndex(_option_shown(view))
            shown.add("menu")
        if view.show == "tokens":
            shown |= _PANEL_FIELDS[view.panel]
        if view.show == "sublayer":
            shown.add("block")
        for key, field in self.fields.items():
            field.show_value(str(getattr(view, key)))
        for name, part in self._parts.items():
            part.setVisible(pictured and name in shown)
