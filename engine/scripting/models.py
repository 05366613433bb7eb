"""The models that training leaves behind, and what can be asked of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from normlab.engine.base.blas import one_blas_thread
from normlab.engine.base.errors import InputError
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.model.buffers import Array
from normlab.engine.text.corpus import load_corpus
from normlab.engine.training import textbook
from normlab.engine.training.history import History
from normlab.engine.training.race import Race
from normlab.engine.training.reader import Reader

NamedWeights = dict[str, Array]


class Prediction(NamedTuple):
    run: str
    symbol: str
    probability: float
    seed: int


class DropCost(NamedTuple):
    run: str
    block: int  # from 1
    cost: float
    seed: int


def check_prompt(experiment: Experiment, prompt: str) -> None:
    real = [plan.settings for plan in experiment.plans if not plan.settings.scripted]
    if not real:
        raise InputError(f"the {textbook.LABEL} predicts nothing")
    for settings in real:
        load_corpus(settings).read(prompt)


def predictions(reader: Reader, prompt: str) -> list[Prediction]:
    plan = reader.plan
    with one_blas_thread():
        probabilities = reader.predict(prompt).tolist()
    return [
        Prediction(plan.name, symbol, probability, plan.settings.seed)
        for symbol, probability in zip(reader.corpus.alphabet, probabilities, strict=True)
    ]


def trained_weights(race: Race, trial: int) -> NamedWeights:
    """A copy of them. The textbook model has none."""
    if race.trials[trial].plan.settings.scripted:
        return {}
    weights: NamedWeights = race.ask(trial, "copy_named_weights")[1]
    return weights


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModels:
    experiment: Experiment
    histories: list[History]  # one for each trial, as are the weights
    _weights: list[NamedWeights]

    def predict(self, prompt: str) -> list[Prediction]:
        """Each symbol's probability after the prompt, for each run and seed."""
        check_prompt(self.experiment, prompt)
        return [row for reader in self._readers() for row in predictions(reader, prompt)]

    def drop_costs(self) -> list[DropCost]:
        """The rise in validation loss without each block, for each run and seed."""
        with one_blas_thread():
            return [
                DropCost(reader.plan.name, block, cost, reader.plan.settings.seed)
                for reader in self._readers()
                for block, cost in enumerate(reader.drop_costs(), start=1)
            ]

    def reader(self, trial: int) -> Reader | None:
        """A trial's trained model, for a figure to ask. The textbook model has no reader."""
        if not (weights := self._weights[trial]):
            return None
        state = np.concatenate([value.ravel() for value in weights.values()])  # in memory order
        return Reader.of_copy(self.histories[trial].plan, len(self.histories[trial]), state)

    def _readers(self) -> Iterator[Reader]:
        return filter(None, map(self.reader, range(len(self.histories))))
