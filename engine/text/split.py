"""Which tokens of a text are held out, and windows that never cross from one stretch to another."""

from dataclasses import dataclass

import numpy as np

from normlab.engine.model.buffers import Array

_MOST_STRETCHES = 50
_SHORTEST_STRETCH = 32  # tokens


@dataclass(frozen=True)
class Split:
    """The lengths of a text's stretches. In the text they alternate, with training first."""

    training: tuple[int, ...]
    validation: tuple[int, ...]

    @classmethod
    def at_end(cls, size: int) -> "Split":
        kept = size * 9 // 10
        return cls((kept,), (size - kept,))

    @classmethod
    def spread(cls, size: int, context: int = 0) -> "Split":
        """Hold out the middle tenth of each of many equal parts.

        The context matters only if a window would not fit, so most runs on a text share one split.
        """
        kept = size * 9 // 10
        fitting = (size - kept) // max(_SHORTEST_STRETCH, context + 1)
        count = max(1, min(_MOST_STRETCHES, fitting))
        middles = [kept * (2 * part + 1) // (2 * count) for part in range(count)]
        edges = [(size - kept) * part // count for part in range(count + 1)]
        return cls(tuple(np.diff([0, *middles, kept]).tolist()), tuple(np.diff(edges).tolist()))

    def held_out(self, most: int | None = None) -> Array:
        """Whether each token of the text is, or each of its first `most`."""
        lengths = np.zeros(len(self.training) + len(self.validation), np.intp)
        lengths[::2], lengths[1::2] = self.training, self.validation
        if most is not None:
            lengths = np.diff(np.minimum(np.cumsum(lengths), most), prepend=0)
        return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)


def draw_windows(
    tokens: Array, lengths: tuple[int, ...], count: int, context: int, random: np.random.Generator
) -> Array:
    """(count, context + 1) token ids, drawn uniformly from inside stretches of these lengths."""
    windows_so_far = np.cumsum(np.subtract(lengths, context))
    drawn = random.integers(0, int(windows_so_far[-1]), count)
    # No window starts at the last `context` tokens of a stretch.
    starts = drawn + context * np.searchsorted(windows_so_far, drawn, side="right")
    return tokens.take(starts[:, None] + np.arange(context + 1))
