"""A student's tasks, drawn from their name or number. Nothing here trains."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from normlab.engine.base.errors import InputError
from normlab.engine.experiments.experiment import Experiment, RunSpec
from normlab.engine.experiments.plan import RunPlan
from normlab.engine.practice.cases import OUTCOMES, VARIANTS, Case
from normlab.engine.practice.faults import FAULTS, NEAR_MISSES, TREATMENTS, Fault
from normlab.engine.settings.table import Settings
from normlab.engine.wording.plain_numbers import decimal

SET_VERSION = 1  # Raise it whenever the draw or the table changes: old answers no longer fit.
_DIAGNOSED, _PREDICTED, _SURVIVED = 5, 3, 2  # in each set: faults, other faults and near misses
_LOOK_ALIKES = str.maketrans("ı‘’ʼ‐–—−", "i'''----")
_GREEK_ACCENTS = re.compile("(?<=[α-ω])[\u0300-\u036f]+")  # Capitals are written without them.
_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Task:
    number: int  # from 1
    kind: str  # "predict" or "diagnose"
    fault: Fault
    case: Case
    explanation: str  # for afterwards: the fault's giveaway, or why the run survives
    near_miss: bool = False  # The run survives this change, so there is nothing to cure.

    @property
    def healthy(self) -> RunPlan:
        return self.case.healthy

    @property
    def faulty(self) -> RunPlan:
        return self.case.faulty

    @property
    def cured(self) -> RunPlan:
        return replace(self.treated(self.fault.cure), name="cured")

    def treated(self, treatment: str) -> RunPlan:
        return replace(TREATMENTS[treatment].apply(self.faulty), name=treatment)

    @property
    def change(self) -> str:
        return self.case.change

    @property
    def question(self) -> str:
        return "What will happen?" if self.kind == "predict" else "What is wrong with this run?"

    @property
    def choices(self) -> dict[str, str]:
        if self.kind == "predict":
            return dict(OUTCOMES)
        return {name: fault.label for name, fault in FAULTS.items()}

    @property
    def answer(self) -> str:
        return self.case.outcome if self.kind == "predict" else self.fault.name

    @property
    def right_choices(self) -> tuple[str, ...]:
        return (self.answer, *self.case.also_fair) if self.kind == "predict" else (self.answer,)

    @property
    def settings_in_words(self) -> str:
        """Of the faulty run."""
        return in_words(self.faulty)


def in_words(plan: RunPlan) -> str:
    """All that the runs of the tasks differ in, but for their seeds."""
    settings = plan.settings
    kind = "no skip paths" if settings.equation else f"{settings.placement}-norm"
    warm_up = f"a warm-up of {settings.warmup} steps" if settings.warmup else "no warm-up"
    sentences = [
        f"{settings.depth} blocks with {kind}, at a rate of {decimal(settings.lr)}, with {warm_up}."
    ]
    if settings.width != Settings.width:
        sentences.append(f"Its width is {settings.width}.")
    if settings.precision == "bfloat16":
        weights = "a 32-bit copy" if settings.master_weights else "no 32-bit copy"
        sentences.append(f"It computes in 16 bits (emulated), with {weights} of its weights.")
    if settings.text_limit:
        sentences.append(f"It trains on only {settings.text_limit} characters.")
    for incident in plan.incidents:
        if incident.kind == "junk":
            sentences.append(f"It meets {incident.steps} junk batches from step {incident.step}.")
        else:
            sentences.append(f"It loses the optimiser's state at step {incident.step}.")
    return " ".join(sentences)


def student_key(typed: str) -> str:
    """A name or number, whatever its case, its spacing and the form of its letters and digits."""
    folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", typed).casefold())
    visible = "".join(each for each in folded if not _is_blank(each))
    if not visible:
        raise InputError("give the student's name or number")
    plain_digits = "".join(str(unicodedata.decimal(each, each)) for each in visible)
    # Turkish has an i with a dot and one without, and both have I among their capitals.
    alike = plain_digits.translate(_LOOK_ALIKES).replace("i\N{COMBINING DOT ABOVE}", "i")
    return unicodedata.normalize("NFC", _GREEK_ACCENTS.sub("", alike))


def _is_blank(character: str) -> bool:
    return character.isspace() or unicodedata.category(character) in ("Cc", "Cf")


def tasks_for(student: str, set_number: int = 1) -> tuple[Task, ...]:
    """No prediction shows the symptom of a fault that is to be diagnosed."""
    draw = _Draw(f"{set_number} {student_key(student)}")
    faults = [FAULTS[name] for name in draw.shuffled("faults", FAULTS)]
    diagnosed, predicted = faults[:_DIAGNOSED], faults[_DIAGNOSED:][:_PREDICTED]
    near_misses = [NEAR_MISSES[i] for i in draw.shuffled("near misses", range(len(NEAR_MISSES)))]
    near_misses = [
        each for each in near_misses if each.recipe.outcome == "same" or each.fault not in diagnosed
    ]
    tasks = []
    for fault in diagnosed + predicted:
        case = fault.recipe.case(draw.number(fault.name) % VARIANTS)
        if fault in diagnosed:
            tasks.append(Task(0, "diagnose", fault, case, fault.giveaway))
        else:
            tasks.append(Task(0, "predict", fault, case, f"{fault.harm} {fault.giveaway}"))
    for fault, explanation, recipe in near_misses[:_SURVIVED]:
        case = recipe.case(draw.number(f"near {fault.name}") % VARIANTS)
        tasks.append(Task(0, "predict", fault, case, explanation, near_miss=True))
    order = draw.shuffled("order", range(len(tasks)))
    # A prediction comes first, because it shows what a healthy run looks like.
    first = next(index for index in order if tasks[index].kind == "predict")
    order.sort(key=lambda index: index != first)
    return tuple(replace(tasks[index], number=n) for n, index in enumerate(order, start=1))


@dataclass(frozen=True)
class _Draw:
    """Chance from a hash, which unlike a library's generator is the same in every version."""

    seed: str

    def number(self, purpose: str) -> int:
        text = f"{self.seed}\n{purpose}".encode(errors="surrogatepass")
        return int.from_bytes(hashlib.sha256(text).digest(), "big")

    def shuffled(self, purpose: str, items: Iterable[_Item]) -> list[_Item]:
        return sorted(items, key=lambda item: self.number(f"{purpose} {item}"))


def experiment_of(plans: Sequence[RunPlan]) -> Experiment:
    runs = (
        RunSpec(plan.name, plan.settings.non_defaults(), plan.changes, incidents=plan.incidents)
        for plan in plans
    )
    return Experiment(runs=tuple(runs))
