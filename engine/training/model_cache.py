"""The models that this process is training, each kept under a key between calls.

It is only a cache. The race holds the checkpoints, and can build any model again.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import Any, NamedTuple

from normlab.engine.base.blas import one_blas_thread
from normlab.engine.base.threads import using_threads
from normlab.engine.experiments.plan import RunPlan
from normlab.engine.settings.table import Settings
from normlab.engine.text.corpus import load_corpus
from normlab.engine.training.diagnostics import is_measured
from normlab.engine.training.record import StepRecord
from normlab.engine.training.run import Run
from normlab.engine.training.textbook import TextbookRun
from normlab.engine.training.transformer_run import TransformerRun
from normlab.engine.training.validation import validation_interval

_MODELS: dict[str, Callable[[RunPlan], Run]] = {
    "transformer": TransformerRun,
    "textbook": TextbookRun,
}
_cached: dict[int, Run] = {}
_keys = count()


def new_cache_key() -> int:
    return next(_keys)


class NotCached(LookupError):
    """There is no such model, because the order that should have built it failed."""


def _cached_run(cache_key: int) -> Run:
    if cache_key not in _cached:
        raise NotCached("a run was asked for before it had started")
    return _cached[cache_key]


def make_run(plan: RunPlan, state: Any = None) -> Run:
    run = _MODELS[plan.settings.model](plan)
    if state is not None:
        run.restore(state)
    return run


class Order(NamedTuple):
    cache_key: int
    plan: RunPlan | None  # sent when it is new
    start: tuple[int, Any] | None  # a checkpoint to begin from
    stop: int
    save_every: int


class Watch(NamedTuple):
    """What to measure besides the loss."""

    diagnostics: bool = False
    validation: bool = False
    every_step: bool = False  # diagnostics beyond their usual cadence
    steps: frozenset[int] = frozenset()  # these get diagnostics in any case
    rare_validation: bool = False  # too rare for a curve, so that a class does not wait for it


class Trained(NamedTuple):
    records: list[StepRecord]
    states: dict[int, Any]
    seconds: float = 0
    ended: int | None = None  # the steps that the run trained, if it has finished


def carry_out(orders: Sequence[Order], watch: Watch, threads: int = 1) -> list[Trained]:
    with one_blas_thread(), using_threads(threads):
        return [_train(order, watch) for order in orders]


def _train(order: Order, watch: Watch) -> Trained:
    if order.start and order.plan:
        evict([order.cache_key])  # first, so that two models are never in memory together
        _cached[order.cache_key] = make_run(order.plan, order.start[1])
    run = _cached_run(order.cache_key)
    if order.plan:
        run.plan = order.plan
    trained = Trained(records=[], states={})
    steps = run.plan.settings.steps
    began = time.perf_counter()
    interval = validation_interval(run.plan.settings, not watch.rare_validation)
    while run.step < order.stop and not run.finished:
        due = watch.every_step or run.step == steps - 1 or is_measured(run.step)
        record = run.advance((watch.diagnostics and due) or run.step in watch.steps)
        trained.records.append(record)
        validate = watch.validation and (run.finished or run.step % interval == 0)
        if validate and record.val_loss is None:
            record.val_loss = run.outcome().val_loss
        if run.step % order.save_every == 0:
            trained.states[run.step] = run.snapshot()
    ended = run.step if run.finished else None
    return trained._replace(seconds=time.perf_counter() - began, ended=ended)


def ask(cache_key: int, method: str, *args: Any) -> tuple[int, Any]:
    """The run's step, and what that method of it gives."""
    run = _cached_run(cache_key)
    with one_blas_thread():
        return run.step, getattr(run, method)(*args)


def evict(cache_keys: Iterable[int]) -> None:
    for cache_key in cache_keys:
        _cached.pop(cache_key, None)


def warm_up() -> None:
    """Importing this module and writing the stories is most of a worker's start."""
    load_corpus(Settings())
