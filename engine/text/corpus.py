"""Texts as token ids, and the batches drawn from them."""

import hashlib
import os
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np

from normlab.engine.base.errors import InputError
from normlab.engine.base.files import (
    MEGABYTE,
    count_damaged_bytes,
    decode,
    encoding_as_released,
    read_bytes,
)
from normlab.engine.base.streams import Stream
from normlab.engine.model.buffers import Array
from normlab.engine.pretrained.releases import version_of
from normlab.engine.pretrained.tokenizer import Tokenizer, tokenizer_of
from normlab.engine.settings.table import BUILT_IN_TEXT, Settings
from normlab.engine.text.stories import write_stories

MAX_TEXT_BYTES = 100 * MEGABYTE
MAX_ALPHABET = 20_000
_PIECE = 250_000  # characters handled at a time: bounds memory, and lets other threads run
_STEPS_A_DRAW = 64


class TextUnavailable(InputError):
    """The text that an experiment names is missing, or is no longer the same."""


@dataclass(frozen=True, eq=False)
class Corpus:
    """A text as characters."""

    alphabet: Sequence[str]  # a token's id is its index here
    training: Array  # token ids of the first 90%
    validation: Array  # and of the rest
    surprise: Array  # (V,) −log of each symbol's frequency in the training part
    baseline: float  # the loss of a model that knows those frequencies and nothing else
    sha256: str
    encoding: str = ""  # of its file, unless that is UTF-8
    damaged_bytes: int = 0  # in its file; they were replaced

    unit: ClassVar[str] = "character"  # what to call one token

    def spell(self, tokens: Iterable[int]) -> str:
        return "".join(self.alphabet[token] for token in tokens)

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
    def from_text(cls, text: str, name: str = "the text") -> "Corpus":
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

        training, validation, surprise, baseline = _split(tokens, len(alphabet))
        if len(alphabet.replace("\n", "")) < 2 or (len(training) > 20 and baseline == 0):
            raise InputError(f"{name} has only one symbol, so there is nothing to predict")
        return cls(alphabet, training, validation, surprise, baseline, digest.hexdigest())


@dataclass(frozen=True, eq=False, kw_only=True)
class TokenizedCorpus(Corpus):
    """A text as a pretrained model reads it: words, and pieces of words."""

    tokenizer: Tokenizer

    unit: ClassVar[str] = "token"

    def spell(self, tokens: Iterable[int]) -> str:
        return self.tokenizer.decode(tokens)

    def read(self, text: str) -> list[int]:
        """A space at the end is left out, since GPT-2's next word brings its own."""
        text = unicodedata.normalize("NFC", text.replace("\r\n", "\n"))
        tokens: list[int] = self.tokenizer.encode(text.rstrip(" ")).tolist()
        if not tokens:
            raise InputError("the prompt is empty; give at least one word")
        return tokens

    @classmethod
    def cut_by(cls, tokenizer: Tokenizer, text: str, name: str) -> "TokenizedCorpus":
        text = "".join(_normalised_pieces(text))
        if not len(tokens := tokenizer.encode(text)) or text.isspace():
            raise InputError(f"{name} is empty")
        parts = _split(tokens, len(tokenizer.symbols))
        digest = hashlib.sha256(text.encode()).hexdigest()
        return cls(tokenizer.symbols, *parts, digest, tokenizer=tokenizer)


def _split(tokens: Array, kinds: int) -> tuple[Array, Array, Array, float]:
    """The training and validation parts, each kind of token's surprise, and the baseline."""
    split, counts = len(tokens) * 9 // 10, np.zeros(kinds)
    for start in range(0, split, _PIECE):
        counts += np.bincount(tokens[start : min(start + _PIECE, split)], minlength=kinds)
    surprise = -np.log(np.maximum(counts, 1) / max(split, 1))
    return tokens[:split], tokens[split:], surprise, float(counts @ surprise) / max(split, 1)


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
    as_released: bool = False  # It is read as earlier releases read it, to repeat a stored run.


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
        settings.text, settings.encoding, status.st_mtime_ns, status.st_size, source, changed
    )


def _read(version: _Version) -> Corpus:
    tokenizer = tokenizer_of(version.pretrained) if version.pretrained else None
    path = Path(version.text)
    used, damaged = "", 0
    if version.text == BUILT_IN_TEXT:
        text = write_stories()
    else:
        data = read_bytes(path, MAX_TEXT_BYTES)
        encoding = encoding_as_released(data) if version.as_released else version.encoding
        text, used = decode(data, path.name, encoding)
        if version.encoding and "\ufffd" in text:
            damaged = count_damaged_bytes(data, version.encoding)
    if text.startswith("{\\rtf"):
        raise InputError(f"{path.name} is a Rich Text document; save it as plain text")
    corpus = (
        TokenizedCorpus.cut_by(tokenizer, text, path.name)
        if tokenizer
        else Corpus.from_text(text, path.name)
    )
    return replace(corpus, encoding=used, damaged_bytes=damaged)


def _cached(version: _Version) -> Corpus:
    corpus = _recent[version] = _recent.get(version) or _read(version)
    for old in list(_recent)[:-8]:
        _recent.pop(old, None)
    return corpus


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
    corpus = _cached(version)
    wanted = settings.text_sha256 if settings.text != BUILT_IN_TEXT else ""
    if wanted not in ("", corpus.sha256) and corpus.encoding and not settings.encoding:
        earlier = _cached(version._replace(as_released=True))
        corpus = earlier if earlier.sha256 == wanted else corpus
    if wanted not in ("", corpus.sha256):
        problem = f'the text "{name}" has changed since these runs first used it'
        if corpus.encoding and not settings.encoding:
            problem += f", or they did not read it as {corpus.encoding}; `encoding` chooses how"
        raise TextUnavailable(problem)
    if len(corpus.validation) <= settings.context:
        raise InputError(
            f"{name} is too short: it has {len(corpus.training) + len(corpus.validation):,} "
            f"{corpus.unit}s, and context {settings.context} needs {10 * settings.context + 1:,}"
        )
    return corpus


def draw_windows(tokens: Array, count: int, context: int, random: np.random.Generator) -> Array:
    """(count, context + 1) token ids, from places drawn uniformly."""
    starts = random.integers(0, len(tokens) - context, count)
    return tokens.take(starts[:, None] + np.arange(context + 1))


class Batches:
    """The training batch of any step, in any order: a rewind has no random state to restore."""

    def __init__(self, corpus: Corpus, settings: Settings) -> None:
        self._tokens, self._settings = corpus.training, settings
        self._draw = -1

    def __getitem__(self, step: int) -> Array:  # (B, T + 1)
        s = self._settings
        draw, offset = divmod(step, _STEPS_A_DRAW)
        if draw != self._draw:
            random = Stream.BATCHES.generator(s.seed, draw)
            self._windows = draw_windows(self._tokens, _STEPS_A_DRAW * s.batch, s.context, random)
            self._draw = draw
        return self._windows[offset * s.batch : (offset + 1) * s.batch].astype(np.intp)
