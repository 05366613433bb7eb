"""A pretrained model's own way of cutting text into tokens."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

import numpy as np

from normlab.engine.base.errors import InputError
from normlab.engine.model.buffers import Array
from normlab.engine.pretrained.config import config_of
from normlab.engine.pretrained.folder import CONFIG, TOKENIZER
from normlab.engine.pretrained.releases import RELEASES, file_of, version_of
from normlab.engine.pretrained.tokenizer_files import read_tokenizer

_PIECE = 200_000  # characters cut at a time, which bounds memory
_BETWEEN_WORDS = re.compile(r"(?<=\S)\s")  # no token spans this place
_END_OF_WORD = "</w>"  # GPT-1's mark, where GPT-2 begins the next word with a space


class Tokenizer:
    def __init__(self, source: str) -> None:
        vocabulary = config_of(source).vocabulary
        self._own = read_tokenizer(source)
        self._own.no_truncation()
        self._own.no_padding()
        if (size := self._own.get_vocab_size()) > vocabulary:
            raise InputError(
                f"the tokenizer of {source} has {size:,} tokens, but its {CONFIG} only "
                f"{vocabulary:,}"
            )
        self.symbols = tuple(map(self._symbol, range(vocabulary)))  # each token as it is written

    def _symbol(self, token: int) -> str:
        ends_word = (self._own.id_to_token(token) or "").endswith(_END_OF_WORD)
        return self.decode([token]) + (" " if ends_word else "")

    def encode(self, text: str) -> Array:
        # Of the tokenizer's methods, those for batches let other threads run.
        pieces = (
            self._own.encode_batch([piece], add_special_tokens=False)[0].ids
            for piece in _pieces(text)
        )
        kind = np.min_scalar_type(len(self.symbols))
        return np.concatenate([np.zeros(0, kind), *(np.array(ids, kind) for ids in pieces)])

    def decode(self, tokens: Iterable[int]) -> str:
        return str(self._own.decode(list(tokens), skip_special_tokens=False))


def _pieces(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        cut = _BETWEEN_WORDS.search(text, start + _PIECE, start + 2 * _PIECE)
        stop = cut.start() if cut else start + 2 * _PIECE
        yield text[start:stop]
        start = stop


@lru_cache(maxsize=4)
def _loaded(source: str, version: str) -> Tokenizer:
    return Tokenizer(source)


def tokenizer_of(source: str) -> Tokenizer:
    if source in RELEASES:
        file_of(source, TOKENIZER)  # It may have been deleted or damaged since it was loaded.
    return _loaded(source, version_of(source))
