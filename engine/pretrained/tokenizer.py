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
# GPT-2's vocabulary writes a visible Latin-1 byte as itself, and the others from U+0100 on.
_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_BYTE_OF = {chr(byte): byte for byte in _VISIBLE} | {
    chr(0x100 + place): byte for place, byte in enumerate(sorted({*range(0x100)} - {*_VISIBLE}))
}


class Tokenizer:
    def __init__(self, source: str) -> None:
        import tokenizers

        vocabulary = config_of(source).vocabulary
        self._own = read_tokenizer(source)
        self._own.no_truncation()
        self._own.no_padding()
        if (size := self._own.get_vocab_size()) > vocabulary:
            raise InputError(
                f"the tokenizer of {source} has {size:,} tokens, but its {CONFIG} only "
                f"{vocabulary:,}"
            )
        self._of_bytes = isinstance(self._own.decoder, tokenizers.decoders.ByteLevel)
        self.spellings = tuple(map(self._spelling, range(vocabulary)))  # each token in UTF-8
        # Each token as it is written. Part of a character is written as its bytes: \xe0\xa4.
        self.symbols = tuple(each.decode(errors="backslashreplace") for each in self.spellings)

    def _spelling(self, token: int) -> bytes:
        entry = self._own.id_to_token(token) or ""
        if self._of_bytes and all(each in _BYTE_OF for each in entry):
            return bytes(_BYTE_OF[each] for each in entry)
        text = str(self._own.decode([token], skip_special_tokens=False))
        return (text + (" " if entry.endswith(_END_OF_WORD) else "")).encode()

    def check_readable(self, tokens: Array, name: str) -> None:
        """A model easily predicts a text whose tokens are all the same unknown one."""
        unknown = getattr(self._own.model, "unk_token", None)
        share = float(np.mean(tokens == self._own.token_to_id(unknown))) if unknown else 0
        if share > 0.5:
            raise InputError(
                f"this model's tokenizer cannot read {name}: {share:.0%} of it becomes {unknown}. "
                "GPT-2's tokenizer reads every script"
            )

    def encode(self, text: str) -> Array:
        # Of the tokenizer's methods, those for batches let other threads run.
        pieces = (
            self._own.encode_batch([piece], add_special_tokens=False)[0].ids
            for piece in _pieces(text)
        )
        kind = np.min_scalar_type(len(self.symbols))
        return np.concatenate([np.zeros(0, kind), *(np.array(ids, kind) for ids in pieces)])

    def decode(self, tokens: Iterable[int]) -> str:
        """A stretch of a text. A character that is cut at either end is left out."""
        if self._of_bytes:
            return b"".join(self.spellings[token] for token in tokens).decode(errors="ignore")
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
