"""Training a real transformer, one step at a time."""

import math
from copy import deepcopy
from functools import cached_property, partial
from typing import Any

import numpy as np

from normlab.engine.experiments.plan import RunPlan
from normlab.engine.model.buffers import Array
from normlab.engine.model.initial import draw_weights
from normlab.engine.model.transformer import build_model
from normlab.engine.optimizing.optimizers import Optimizer, Tuning
from normlab.engine.pretrained.weights import load_weights
from normlab.engine.text.corpus import Batches, load_corpus
from normlab.engine.training.bad_batches import bad_batch
from normlab.engine.training.diagnostics import Instruments
from normlab.engine.training.examiner import Examiner, validation_loss
from normlab.engine.training.flow import FlowObserver
from normlab.engine.training.record import Measurements, StepRecord
from normlab.engine.training.run import Run
from normlab.engine.training.verdicts import PretrainedTracker, TransformerTracker, Verdict


class TransformerRun(Run):
    """Overflow and NaN are results here, so numpy's warnings about them are turned off."""

    tracker: TransformerTracker

    def __init__(self, plan: RunPlan) -> None:
        settings = plan.settings
        self.corpus = load_corpus(settings)
        kind = PretrainedTracker if settings.pretrained else TransformerTracker
        super().__init__(plan, kind(self.corpus.baseline, settings.batch * settings.context))
        self.batches = Batches(self.corpus, settings)
        self.model = build_model(settings.design(len(self.corpus.alphabet)), settings.batch)
        self.weights = self.model.weights
        if settings.pretrained:
            load_weights(self.weights, self.model.design, settings.pretrained)
        else:
            draw_weights(self.weights, self.model.design, settings.init, settings.seed)
        self.optimizer = Optimizer(settings.optimizer, self.weights, self.model.design)
        self.instruments = Instruments(self.model)

    def advance(self, diagnose: bool = False) -> StepRecord:
        """A pretrained run validates unasked, so that its verdict is the same whoever watches."""
        tracker = self.tracker
        if not isinstance(tracker, PretrainedTracker):
            return super().advance(diagnose)
        if self.step == 0:
            tracker.initial_val_loss = self.val_loss()
        record = super().advance(diagnose)
        if record.step == 0:
            record.initial_val_loss = tracker.initial_val_loss
        due = self.finished or tracker.wants_validation(self.step)
        if due and tracker.verdict is not Verdict.DIVERGED:
            record.val_loss = self.val_loss()
            tracker.observe_validation(record.step, record.val_loss)
        record.verdict, record.failed_at = tracker.verdict, tracker.failed_at
        return record

    def batch_at(self, step: int) -> Array:  # (B, T + 1)
        """What the step trains on: the text's batch, or an incident's."""
        if kind := self.plan.bad_batch_at(step):
            return bad_batch(kind, step, self.plan.settings, len(self.corpus.alphabet))
        return self.batches[step]

    @np.errstate(all="ignore")
    def _train(self, tuning: Tuning, diagnose: bool) -> tuple[float, float, Measurements | None]:
        text = self.batches[self.step]
        # A bad batch's loss says little about the model, so the verdict rests on the text's.
        on_text = None
        if self.plan.bad_batch_at(self.step):
            on_text = self.model.loss(text), self.instruments.input_dependence()
        observer = FlowObserver(self.model) if diagnose else None
        loss = self.model.loss(self.batch_at(self.step) if on_text else text, observer)
        self.overflow = None
        if not math.isfinite(loss):
            self.overflow = self.model.overflow(self.batch_at(self.step))
        self.model.update_running_statistics()
        text_loss, dependence = on_text or (loss, self.instruments.input_dependence())
        self.model.backward(tuning.z_loss, observer, tuning.gradient_factor)
        age = self.plan.optimizer_age_at(self.step)
        if age == 0 and self.step > 0:
            self.optimizer.forget()
        update = partial(self.optimizer.update, age, tuning)
        measured = None
        if observer:
            measured = self.instruments.read_around(update, tuning.lr, observer)
        else:
            update()

        targets = text[:, 1:]
        batch_baseline = float(self.corpus.surprise.take(targets).sum()) / targets.size
        self.tracker.observe(self.step, text_loss, batch_baseline, dependence, loss)
        return loss, dependence, measured

    def val_loss(self) -> float:
        return validation_loss(self.model, self.corpus)

    def copy_weights(self) -> Array:
        """With the running statistics."""
        return self.weights.state.copy()

    def copy_named_weights(self) -> dict[str, Array]:
        """In the order in which `copy_weights` holds them."""
        return {name: value.copy() for name, value in self.weights.named_state().items()}

    @cached_property
    def _examiner(self) -> Examiner:
        return Examiner(self.plan.settings, self.weights)

    def examine(self, method: str, *args: Any) -> Any:
        """Call an Examiner's method on the run's own weights, with no copy of them."""
        return getattr(self._examiner, method)(*args)

    def _state(self) -> list[Array]:
        return [self.weights.state, *self.optimizer.state]

    def snapshot(self) -> tuple[int, TransformerTracker, list[Array]]:
        return self.step, deepcopy(self.tracker), [array.copy() for array in self._state()]

    def restore(self, snapshot: tuple[int, TransformerTracker, list[Array]]) -> None:
        self.step, tracker, arrays = snapshot
        self.tracker = deepcopy(tracker)
        for array, saved in zip(self._state(), arrays, strict=True):
            array[...] = saved
