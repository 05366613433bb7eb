"""Asking a model things, in terms of text. Asking never changes a run."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from normlab.engine.base.streams import Stream
from normlab.engine.experiments.plan import RunPlan
from normlab.engine.model.buffers import Array
from normlab.engine.model.transformer import build_model
from normlab.engine.text.corpus import load_corpus
from normlab.engine.training.close_up import CloseUp
from normlab.engine.training.examiner import Examiner
from normlab.engine.training.moves import Moves

TEMPERATURE = 0.5
SAMPLE_LENGTH = 200


class Reader:
    def __init__(self, plan: RunPlan, step: int, examine: Callable[..., Any]) -> None:
        """`examine` calls an Examiner's method by name, on the weights after `step` updates."""
        self.plan, self.step, self.corpus = plan, step, load_corpus(plan.settings)
        self._examine = examine

    @classmethod
    def of_copy(cls, plan: RunPlan, step: int, state: Array) -> "Reader":
        """A reader with weights of its own, so that the run can train on meanwhile."""
        design = plan.settings.design(len(load_corpus(plan.settings).alphabet))
        weights = build_model(design, batch=1).weights
        weights.state[...] = state
        examiner = Examiner(plan.settings, weights)
        return cls(plan, step, lambda method, *args: getattr(examiner, method)(*args))

    @np.errstate(all="ignore")
    def predict(self, prompt: str) -> Array:
        """The probability of each symbol after the prompt.  (V,)"""
        logits = self._examine("next_logits", self.corpus.read(prompt))
        probabilities: Array = np.exp(logits - logits.max())
        probabilities /= probabilities.sum()
        return probabilities

    def attention(self, prompt: str, block: int, head: int) -> Array:
        """One head's attention to the prompt, as (query, key). Blocks and heads count from 0."""
        return np.asarray(self._examine("attention", self.corpus.read(prompt), block, head))

    def write(self, length: int, prompt: str = "") -> Iterator[str]:
        """`length` characters, a token at a time, after the prompt or else after held-out text."""
        settings = self.plan.settings
        random = Stream.SAMPLES.generator(settings.seed, self.step)
        held_out = self.corpus.validation_windows(1, settings.context, random)[0].tolist()
        tokens = self.corpus.read(prompt) if prompt else held_out
        spell = self.corpus.speller(tokens)
        while length > 0:
            logits = self._examine("next_logits", tokens[-settings.context :])
            if not np.abs(logits).max() < 1e300:  # The model has overflowed, or gives NaN.
                return
            # The largest logit after Gumbel noise is a draw from the softmax.
            tokens.append(int((logits / TEMPERATURE + random.gumbel(size=len(logits))).argmax()))
            text = spell(tokens[-1])  # empty until a character's last byte has come
            yield text
            length -= max(len(text), 1)

    def real_words(self) -> float:
        """The share of a long sample's words that the training text has too."""
        known = set(re.findall(r"\w+", self.corpus.spell(self.corpus.training[:500_000].tolist())))
        words = re.findall(r"\w+", "".join(self.write(3 * SAMPLE_LENGTH)))[1:-1]  # ends may be cut
        return sum(word in known for word in words) / max(len(words), 1)

    def drop_costs(self) -> Iterator[float]:
        """For each block, the rise in validation loss when it alone is left out."""
        whole = self._examine("validation_loss", None)
        for block in range(self.plan.settings.depth):
            yield self._examine("validation_loss", block) - whole

    def close_up(self, block: int) -> CloseUp:
        """That block's MLP sublayer, counted from 0, on one batch of held-out text."""
        found: CloseUp = self._examine("close_up", block)
        return found

    def moves(self, block: int) -> Moves:
        """How the last matrix of that block's MLP, counted from 0, has moved since the start."""
        found: Moves = self._examine("moves", block)
        return found
