"""Forward passes that look at a model's weights, in buffers of their own, and change nothing."""

from collections.abc import Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from normlab.engine.base.files import MEGABYTE
from normlab.engine.base.streams import Stream
from normlab.engine.model.buffers import Array, Buffers
from normlab.engine.model.initial import initial_matrices
from normlab.engine.model.transformer import Transformer
from normlab.engine.model.weights import Weights
from normlab.engine.settings.table import Settings
from normlab.engine.text.corpus import Corpus, TokenizedCorpus, load_corpus
from normlab.engine.training.close_up import CloseUp, close_up
from normlab.engine.training.costs import footprint
from normlab.engine.training.moves import Moves, moves_of

VALIDATION_WINDOWS = 256
PRETRAINED_VALIDATION_WINDOWS = 32  # 256 would take as long as fifteen steps
_VALIDATION_BYTES = 16 * MEGABYTE  # for an examiner's own batches; larger ones would be no faster


@np.errstate(all="ignore")
def validation_loss(model: Transformer, corpus: Corpus, without: int | None = None) -> float:
    """The loss on held-out windows that depend on neither the seed nor the batch size."""
    batch, context = model.buffers.batch, model.buffers.context
    pretrained = isinstance(corpus, TokenizedCorpus)
    count = PRETRAINED_VALIDATION_WINDOWS if pretrained else VALIDATION_WINDOWS
    windows = corpus.validation_windows(count, context, Stream.VALIDATION.generator(0))
    total = 0.0
    for start in range(0, count, batch):
        taken = windows.take(range(start, start + batch), axis=0, mode="wrap")
        with model.evaluating():
            model.loss(taken, without=without)
        unseen = (count - start) * context  # the last batch may wrap around
        total += float(model.cross_entropy.token_losses[:unseen].sum(dtype=np.float64))
    return total / (count * context)


class Examiner:
    """Each method is short, and gives something small enough to send between processes."""

    def __init__(self, settings: Settings, weights: Weights) -> None:
        self._settings, self._weights, self._corpus = settings, weights, load_corpus(settings)
        self._design = settings.design(len(self._corpus.alphabet))

    def _model(self, batch: int) -> Transformer:
        design = self._design
        return Transformer(design, self._weights, Buffers(batch, design.context, design.dtype))

    @cached_property
    def _single(self) -> Transformer:
        return self._model(batch=1)

    def _batched(self) -> Transformer:
        """Whole batches could double a run's memory, so it reads fewer windows at a time."""
        room = max(_VALIDATION_BYTES, self._weights.values.nbytes // 4)
        batch = min(self._settings.batch, room // footprint(self._design, 1).buffer_bytes)
        return self._model(batch) if batch > 1 else self._single

    @np.errstate(all="ignore")
    def next_logits(self, tokens: Sequence[int]) -> Array:
        """The model reads the last `context` tokens, from position 0."""
        window = np.zeros((1, self._design.context), np.intp)
        seen = tokens[-window.size :]
        window[0, : len(seen)] = seen  # attention is causal, so the padding has no effect
        with self._single.evaluating():
            logits = self._single.logits(window)
        return np.array(logits[:, len(seen) - 1], np.float64)

    def attention(self, tokens: Sequence[int], block: int, head: int) -> Array:
        self.next_logits(tokens)
        attention = self._single.blocks[block].attention
        probabilities = attention.values.probabilities.heads[head, 0]  # (key, query)
        return np.array(probabilities[: len(tokens), : len(tokens)].T)

    def validation_loss(self, without: int | None) -> float:
        return validation_loss(self._batched(), self._corpus, without)

    def _held_out_batch(self, model: Transformer) -> Array:
        batch, context = model.buffers.batch, model.buffers.context
        random = Stream.VALIDATION.generator(0)
        return self._corpus.validation_windows(batch, context, random)[:, :-1]

    def close_up(self, block: int) -> CloseUp:
        """As in training, BatchNorm and Center use this batch's statistics."""
        model = self._batched()
        return close_up(model, self._corpus, self._held_out_batch(model), block)

    @np.errstate(all="ignore")
    def moves(self, block: int) -> Moves:
        """The starting matrix is drawn again from the seed, so that no run need keep it."""
        model, settings = self._batched(), self._settings
        model.logits(self._held_out_batch(model))
        drawn = initial_matrices(self._weights, self._design, settings.init, settings.seed)
        last_matrices = (matrix for name, matrix in drawn if name.endswith(".down"))
        return moves_of(model.blocks[block].mlp.down, next(islice(last_matrices, block, None)))
