"""What a view wants to know of a model, beyond what its steps recorded."""

import re
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from normlab.engine.base.errors import InputError
from normlab.engine.experiments.view import View
from normlab.engine.text.corpus import Corpus, TokenizedCorpus, load_corpus
from normlab.engine.training import textbook
from normlab.engine.training.race import Race
from normlab.engine.training.reader import SAMPLE_LENGTH, Reader

CARD_SAMPLE = 60
_MOST_SUGGESTED = 6
_MOST_REMEMBERED = 64  # predictions from before training, in one race
_SENTENCE_START = r"(?:^|(?<=[.!?]\s))"
# The first words of a sentence: at best, up to a word that a noun must follow.
_OPENINGS = (
    _SENTENCE_START + r"\w+(?: \w+){1,4}? (?:the|a|his|her)\b",
    _SENTENCE_START + r"\w+(?: \w+){2}\b",
    r"(?<= )\w+(?: \w+){2}\b",
)
_TWO_WORDS = r"(?<= )\w{1,5} \w{4,9}\b"


class Question(NamedTuple):
    kind: str  # a panel of the Tokens view, "sublayer", "moves", "drop" or "sample"
    step: int | None = None  # the updates made; None is all so far
    prompt: str = ""
    block: int = 1
    head: int = 1
    second_prompt: str = ""


class Answer(NamedTuple):
    step: int
    value: Any = None
    problem: str = ""  # in place of a value
    before: Any = None  # a pretrained run's value at step 0, if it was asked the same then


_first_predictions: WeakKeyDictionary[Race, dict[tuple[int, str, str], Any]] = WeakKeyDictionary()


def question_of(view: View) -> Question | None:
    step = view.step if view.cursor is None else view.cursor + 1
    if view.show == "tokens" and view.panel in _ASKERS:
        second = view.second_prompt if view.panel == "next" else ""
        return Question(view.panel, step, view.prompt, view.block, view.head, second)
    if view.show == "sublayer":
        return Question("moves" if view.piece == "moves" else "sublayer", step, block=view.block)
    if view.show == "signal" and view.piece == "arrows":
        return Question("sublayer", step)
    kind = {"train": "sample", "drop": "drop"}.get(view.show)
    return Question(kind, step) if kind else None


@lru_cache(maxsize=2)
def suggested_prompts(corpus: Corpus) -> list[str]:
    """Pieces of held-out text. For a model of characters they stop one short of a word's end."""
    texts = corpus.held_out_texts(2000)
    if isinstance(corpus, TokenizedCorpus):
        whole_words = [text.partition(" ")[2] or text for text in texts]
        found = [
            each for form in _OPENINGS for text in whole_words for each in re.findall(form, text)
        ]
    else:
        found = [each[:-1] for text in texts for each in re.findall(_TWO_WORDS, text)]
    return list(dict.fromkeys(found))[:_MOST_SUGGESTED] or [texts[0][:8]]


def word_corpus(corpora: Iterable[Corpus | None]) -> Corpus | None:
    """The first that is cut into words."""
    return next((each for each in corpora if isinstance(each, TokenizedCorpus)), None)


def prompt_for(corpus: Corpus, typed: str, beside: Iterable[Corpus | None] = ()) -> str:
    """With nothing typed, all the runs beside a pretrained one read its suggestion."""
    return typed or suggested_prompts(word_corpus(beside) or corpus)[0]


def _predictions(reader: Reader, question: Question) -> Iterator[Any]:
    for prompt in (question.prompt, question.second_prompt):
        if prompt:
            yield reader.predict(prompt)


def _attention(reader: Reader, question: Question) -> Iterator[Any]:
    s = reader.plan.settings
    if question.block > s.depth or question.head > s.heads:
        raise InputError(f"it has {s.depth} blocks of {s.heads} heads")
    yield from reader.attention(question.prompt, question.block - 1, question.head - 1)


def _block_index(reader: Reader, question: Question) -> int:
    depth = reader.plan.settings.depth
    if question.block > depth:
        raise InputError(f"its last block is block {depth}")
    return question.block - 1


def _moves(reader: Reader, question: Question) -> Iterator[Any]:
    if reader.plan.settings.pretrained:
        raise InputError("moves are drawn only for a model that starts from random weights")
    yield reader.moves(_block_index(reader, question))


# Each gives its answer's parts one at a time, so that other work can go on in between.
_ASKERS: dict[str, Callable[[Reader, Question], Iterable[Any]]] = {
    "next": _predictions,
    "attention": _attention,
    "writing": lambda reader, asked: reader.write(SAMPLE_LENGTH, asked.prompt),
    "sample": lambda reader, asked: reader.write(CARD_SAMPLE),
    "sublayer": lambda reader, asked: [reader.close_up(_block_index(reader, asked))],
    "moves": _moves,
    "drop": lambda reader, asked: reader.drop_costs(),
}


def answer(race: Race, trial_number: int, question: Question) -> Generator[None, None, Answer]:
    """Ask one trial's model. It yields between the parts of the answer."""
    in_the_past = question.step is not None and question.step < race.ordered
    parts = []
    try:
        reader = yield from race.reader(trial_number, question.step if in_the_past else None)
        if not reader:
            raise InputError(f"the {textbook.LABEL} has no weights")
        runs = [trial.plan.settings for trial in race.trials]
        beside = (load_corpus(settings) for settings in runs if settings.pretrained)
        question = question._replace(prompt=prompt_for(reader.corpus, question.prompt, beside))
        for part in _ASKERS[question.kind](reader, question):
            parts.append(part)
            yield
    except InputError as error:
        return Answer(race.ordered, problem=str(error))
    if question.kind != "next" or not reader.plan.settings.pretrained:
        return Answer(reader.step, parts)

    # A pretrained model's predictions are shown beside those that it made before training.
    known = _first_predictions.setdefault(race, {})
    key = (trial_number, question.prompt, question.second_prompt)
    if reader.step:
        return Answer(reader.step, parts, before=known.get(key))
    known[key] = parts
    for old in list(known)[:-_MOST_REMEMBERED]:
        del known[old]
    return Answer(0, parts)


def answer_at_once(
    reader: Reader | None, question: Question, beside: Iterable[Corpus | None]
) -> Answer:
    """Ask a model whose race is over. `beside` are the texts of all that race's runs."""
    if reader is None:
        return Answer(question.step or 0, problem=f"the {textbook.LABEL} has no weights")
    asked = question._replace(prompt=prompt_for(reader.corpus, question.prompt, beside))
    try:
        return Answer(reader.step, list(_ASKERS[question.kind](reader, asked)))
    except InputError as error:
        return Answer(reader.step, problem=str(error))
