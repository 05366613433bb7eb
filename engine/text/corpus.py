"""Texts as token ids, and the batches drawn from them."""

import codecs
import hashlib
import os
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from normlab.engine.base.errors import InputError
from normlab.engine.base.files import (
    MEGABYTE,
    count_damaged_bytes,
    decode,
    encoding_as_released,
    first_byte_outside_utf8,
    read_bytes,
)
from normlab.engine.base.streams import Stream
from normlab.engine.model.buffers import Array
from normlab.engine.pretrained.releases import version_of
from normlab.engine.pretrained.tokenizer import Tokenizer, tokenizer_of
from normlab.engine.settings.table import BUILT_IN_TEXT, Settings
from normlab.engine.text.records import text_of_records
from normlab.engine.text.split import Split, draw_windows
from normlab.engine.text.stories import write_stories

MAX_TEXT_BYTES = 100 * MEGABYTE
MAX_ALPHABET = 20_000
_PIECE = 250_000  # characters handled at a time: bounds memory, and lets other threads run
_STEPS_A_DRAW = 64
_Utf8Decoder = codecs.getincrementaldecoder("utf-8")


class TextUnavailable(InputError):
    """The text that an experiment names is missing, or is no longer the same."""


@dataclass(frozen=True, eq=False)
class Corpus:
    """A text as characters."""

    alphabet: Sequence[str]  # a token's id is its index here
    split: Split
    training: Array  # token ids of nine tenths of the text, its stretches end to end
    validation: Array  # and of the rest
    surprise: Array  # (V,) −log of each symbol's frequency in the training part
    baseline: float  # the loss of a model that knows those frequencies and nothing else
    sha256: str
    encoding: str = ""  # of its file, unless that is UTF-8
    damaged_bytes: int = 0  # in its file; they were replaced
    outside_utf8: str = ""  # the first such byte, if its file was taken for a code page

    unit: ClassVar[str] = "character"  # what to call one token

    def spell(self, tokens: Iterable[int]) -> str:
        return "".join(self.alphabet[token] for token in tokens)

    def speller(self, before: Sequence[int]) -> Callable[[int], str]:
        """Given the tokens that follow `before` one by one, it returns the text that each adds."""
        return self.alphabet.__getitem__

    def tokens(self, most: int | None = None) -> Array:
        """The text in its own order: all of it, or its first tokens."""
        held_out = self.split.held_out(most)
        tokens, count = np.empty(len(held_out), self.training.dtype), np.count_nonzero(held_out)
        tokens[held_out] = self.validation[:count]
        tokens[~held_out] = self.training[: len(tokens) - count]
        return tokens

    def held_out_texts(self, most: int) -> list[str]:
        """The stretches that hold the first `most` held-out tokens."""
        stretches = np.split(self.validation[:most], np.cumsum(self.split.validation))
        return [self.spell(stretch.tolist()) for stretch in stretches if len(stretch)]

    def training_windows(
        self, count: int, context: int, random: np.random.Generator, limit: int | None = None
    ) -> Array:
        """From all the training part, or from its first `limit` tokens."""
        lengths = self.split.training
        if limit:
            kept = np.diff(np.minimum(np.cumsum(lengths), limit), prepend=0)
            lengths = tuple(kept[kept > context].tolist())
        return draw_windows(self.training, lengths, count, context, random)

    def validation_windows(self, count: int, context: int, random: np.random.Generator) -> Array:
        return draw_windows(self.validation, self.split.validation, count, context, random)

    def read(self, text: str) -> list[int]:
        """Token ids for what someone has typed."""
        text = unicodedata.normalize("NFC", text.replace("\r\n", "\n"))
        if strangers := [*dict.fromkeys(each for each in text if each not in self.alphabet)]:
            named = ", ".join(
                f"{each!r} ({unicodedata.name(each, f'U+{ord(each):04X}').lower()})"
                for each in strangers[:3]
            )
            raise InputError(f"the prompt has {named}, which the training text does not")
        if not text:
            raise InputError("the prompt is empty; give at least one character")
        return [*map(self.alphabet.index, text)]

    @classmethod
    def from_text(cls, text: str, name: str = "the text", spread: bool = False) -> "Corpus":
        if not text or text.isspace():
            raise InputError(f"{name} is empty")
        pieces, digest, seen = [], hashlib.sha256(), np.zeros(0x110000, bool)
        for piece in _normalised_pieces(text):
            pieces.append(piece)
            digest.update(piece.encode())
            seen[_code_points(piece)] = True
            if np.count_nonzero(seen) > MAX_ALPHABET:
                raise InputError(
                    f"{name} has an alphabet above the limit of {MAX_ALPHABET:,} symbols"
                )
        alphabet = "".join(map(chr, np.flatnonzero(seen)))
        id_of = np.zeros(len(seen), np.min_scalar_type(len(alphabet)))
        id_of[seen] = np.arange(len(alphabet))
        tokens = np.concatenate([id_of[_code_points(piece)] for piece in pieces])

        split = Split.spread(len(tokens)) if spread else Split.at_end(len(tokens))
        corpus = cls(alphabet, sha256=digest.hexdigest(), **_parts(tokens, len(alphabet), split))
        if len(alphabet.replace("\n", "")) < 2 or (
            len(corpus.training) > 20 and not corpus.baseline
        ):
            raise InputError(f"{name} has only one symbol, so there is nothing to predict")
        return corpus


@dataclass(frozen=True, eq=False, kw_only=True)
class TokenizedCorpus(Corpus):
    """A text as a pretrained model reads it: words, and pieces of words."""

    tokenizer: Tokenizer

    unit: ClassVar[str] = "token"

    def spell(self, tokens: Iterable[int]) -> str:
        return self.tokenizer.decode(tokens)

    def speller(self, before: Sequence[int]) -> Callable[[int], str]:
        """A character may take several tokens. Bytes that spell none are written as \\xe0."""
        decoder, spellings = _Utf8Decoder("backslashreplace"), self.tokenizer.spellings
        decoder.decode(b"".join(spellings[token] for token in before))
        return lambda token: decoder.decode(spellings[token])

    def read(self, text: str) -> list[int]:
        """A space at the end is left out, since GPT-2's next word brings its own."""
        text = unicodedata.normalize("NFC", text.replace("\r\n", "\n"))
        encoded = self.tokenizer.encode(text.rstrip(" "))
        if not len(encoded):
            raise InputError("the prompt is empty; give at least one word")
        self.tokenizer.check_readable(encoded, "the prompt")
        tokens: list[int] = encoded.tolist()
        return tokens

    @classmethod
    def cut_by(cls, tokenizer: Tokenizer, text: str, name: str, spread: bool) -> "TokenizedCorpus":
        text = "".join(_normalised_pieces(text))
        if not len(tokens := tokenizer.encode(text)) or text.isspace():
            raise InputError(f"{name} is empty")
        tokenizer.check_readable(tokens, name)
        split = Split.spread(len(tokens)) if spread else Split.at_end(len(tokens))
        parts = _parts(tokens, len(tokenizer.symbols), split)
        digest = hashlib.sha256(text.encode()).hexdigest()
        return cls(tokenizer.symbols, sha256=digest, tokenizer=tokenizer, **parts)


def _parts(tokens: Array, kinds: int, split: Split) -> dict[str, Any]:
    """The fields of a corpus that depend on its split."""
    held_out, counts = split.held_out(), np.zeros(kinds)
    training = tokens[~held_out]
    for start in range(0, len(training), _PIECE):
        counts += np.bincount(training[start : start + _PIECE], minlength=kinds)
    size = max(len(training), 1)
    surprise = -np.log(np.maximum(counts, 1) / size)
    return {
        "split": split,
        "training": training,
        "validation": tokens[held_out],
        "surprise": surprise,
        "baseline": float(counts @ surprise) / size,
    }


@lru_cache(maxsize=16)
def _split_again(corpus: Corpus, split: Split) -> Corpus:
    return replace(corpus, **_parts(corpus.tokens(), len(corpus.alphabet), split))


def _code_points(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def _normalised_pieces(text: str) -> Iterator[str]:
    """The text with accents composed, cut only where nothing can compose across the cut."""
    start = 0
    while start < len(text):
        stop = start + _PIECE
        while stop < len(text) and _may_compose(text[stop]):
            stop += 1
        yield unicodedata.normalize("NFC", text[start:stop])
        start = stop


def _may_compose(symbol: str) -> bool:
    return unicodedata.category(symbol).startswith("M") or "\u1160" <= symbol <= "\u11ff"  # Hangul


class _Version(NamedTuple):
    """All that a corpus depends on. The times and sizes tell when a file has changed."""

    text: str
    encoding: str | None
    modified: int
    size: int
    pretrained: str | None
    pretrained_version: str
    spread: bool = False
    with_json_syntax: bool = False
    decoded_as_released: bool = False  # as earlier releases did, to repeat a stored run


_recent: dict[_Version, Corpus] = {}


@lru_cache(maxsize=1)
def _stories() -> Corpus:
    return Corpus.from_text(write_stories())


def _version(settings: Settings) -> _Version:
    path, source = Path(settings.text), settings.pretrained
    changed = version_of(source) if source else ""
    if settings.text == BUILT_IN_TEXT:
        return _Version(settings.text, None, 0, 0, source, changed)
    try:
        status = os.stat(path)
    except OSError as error:
        raise TextUnavailable(
            f'the text "{path.name}" is missing from {path.parent} ({error.strerror})'
        ) from error
    return _Version(
        settings.text,
        settings.encoding,
        status.st_mtime_ns,
        status.st_size,
        source,
        changed,
        spread=settings.held_out == "spread",
        with_json_syntax=not settings.text_field,
    )


def _read(version: _Version) -> Corpus:
    tokenizer = tokenizer_of(version.pretrained) if version.pretrained else None
    path = Path(version.text)
    used, damaged, outside = "", 0, ""
    if version.text == BUILT_IN_TEXT:
        text = write_stories()
    else:
        data = read_bytes(path, MAX_TEXT_BYTES)
        encoding = encoding_as_released(data) if version.decoded_as_released else version.encoding
        text, used = decode(data, path.name, encoding)
        if version.encoding and "\ufffd" in text:
            damaged = count_damaged_bytes(data, version.encoding)
        if used and not version.encoding and not used.lower().startswith("utf"):
            outside = first_byte_outside_utf8(data)
        if not version.with_json_syntax:
            text = text_of_records(text, path.name) or text
    if text.startswith("{\\rtf"):
        raise InputError(f"{path.name} is a Rich Text document; save it as plain text")
    corpus = (
        TokenizedCorpus.cut_by(tokenizer, text, path.name, version.spread)
        if tokenizer
        else Corpus.from_text(text, path.name, version.spread)
    )
    return replace(corpus, encoding=used, damaged_bytes=damaged, outside_utf8=outside)


def _cached(version: _Version) -> Corpus:
    corpus = _recent[version] = _recent.get(version) or _read(version)
    for old in list(_recent)[:-8]:
        _recent.pop(old, None)
    return corpus


def _as_hashed(version: _Version, sha256: str) -> Corpus:
    """The reading of the file that has this hash, or else today's.

    Earlier releases learned JSON records whole, and took some files for another encoding.
    """
    readings = [version, version._replace(with_json_syntax=True)]
    if not version.encoding:
        readings.append(version._replace(with_json_syntax=True, decoded_as_released=True))
    for reading in sorted(readings, key=lambda each: each not in _recent) if sha256 else ():
        with suppress(InputError):
            if (corpus := _cached(reading)).sha256 == sha256:
                return corpus
    return _cached(version)


def slow_to_load(settings: Settings) -> bool:
    """Whether `load_corpus` would take long enough to be felt in a window."""
    if settings.scripted:
        return False
    try:
        version = _version(settings)
    except InputError:
        return False
    slow = bool(settings.pretrained) or 2 * MEGABYTE < version.size <= MAX_TEXT_BYTES
    return slow and version not in _recent


def load_corpus(settings: Settings) -> Corpus:
    """The run's text, read again only if its file has changed."""
    if settings.text == BUILT_IN_TEXT and not settings.pretrained:
        return _stories()
    version, name = _version(settings), Path(settings.text).name
    wanted = settings.text_sha256 if settings.text != BUILT_IN_TEXT else ""
    corpus = _as_hashed(version, wanted)
    if wanted not in ("", corpus.sha256):
        problem = f'the text "{name}" has changed since these runs first used it'
        if corpus.encoding and not settings.encoding:
            problem += f", or they did not read it as {corpus.encoding}; `encoding` chooses how"
        raise TextUnavailable(problem)
    size = len(corpus.training) + len(corpus.validation)
    if len(corpus.validation) <= settings.context:
        raise InputError(
            f"{name} is too short: it has {size:,} {corpus.unit}s, "
            f"and context {settings.context} needs {10 * settings.context + 1:,}"
        )
    if min(corpus.split.validation) <= settings.context:
        return _split_again(corpus, Split.spread(size, settings.context))
    return corpus


class Batches:
    """The training batch of any step, in any order: a rewind has no random state to restore."""

    def __init__(self, corpus: Corpus, settings: Settings) -> None:
        self._corpus, self._settings = corpus, settings
        self._draw = -1

    def __getitem__(self, step: int) -> Array:  # (B, T + 1)
        s = self._settings
        draw, offset = divmod(step, _STEPS_A_DRAW)
        if draw != self._draw:
            random = Stream.BATCHES.generator(s.seed, draw)
            self._windows = self._corpus.training_windows(
                _STEPS_A_DRAW * s.batch, s.context, random, s.text_limit
            )
            self._draw = draw
        return self._windows[offset * s.batch : (offset + 1) * s.batch].astype(np.intp)
