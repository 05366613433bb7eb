"""Texts whose characters take several tokens, or that a tokenizer cannot read."""

import numpy as np
import pytest

from normlab.engine import InputError, build_experiment
from normlab.engine.text.corpus import load_corpus
from normlab.engine.training.questions import suggested_prompts
from normlab.engine.training.reader import Reader
from tests.checkpoints import write_checkpoint

SAMPLES = ["बिल्ली सो रही है ", "小猫在睡觉。", "a 🐈 and a 🐟 "]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {
        kind: write_checkpoint(tmp_path_factory.mktemp(kind), kind) for kind in ("gpt1", "gpt2")
    }


def plan_on(text, folder, tmp_path):
    (path := tmp_path / "mine.txt").write_text(text, encoding="utf-8")
    return build_experiment(pretrained=folder, text=path).plans[0]


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_sample_has_the_characters_that_its_bytes_spell(sample, folders, tmp_path):
    plan = plan_on(sample * 60, folders["gpt2"], tmp_path)
    corpus = load_corpus(plan.settings)
    to_write = iter(corpus.tokens())

    def certain_of_the_next(*_):
        return 1e3 * (np.arange(len(corpus.alphabet)) == next(to_write))

    written = "".join(Reader(plan, 0, certain_of_the_next).write(100, "the"))
    assert written.startswith(sample) and (sample * 60).startswith(written)
    assert all(each and each in sample * 60 for each in suggested_prompts(corpus))


def test_part_of_a_character_is_shown_as_its_bytes(folders, tmp_path):
    corpus = load_corpus(plan_on(SAMPLES[1] * 60, folders["gpt2"], tmp_path).settings)
    first, second, third = corpus.read("猫")
    assert [corpus.alphabet[token] for token in (first, second, third)] == [
        r"\xe7",
        r"\x8c",
        r"\xab",
    ]
    assert "\ufffd" not in "".join(corpus.alphabet)
    assert [*map(corpus.speller([first]), [second, third, third])] == ["", "猫", r"\xab"]


def test_a_text_or_a_prompt_that_is_mostly_unknown_is_refused(folders, tmp_path):
    with pytest.raises(InputError, match=r"cannot read mine\.txt: 100% of it becomes <unk>"):
        load_corpus(plan_on(SAMPLES[0] * 60, folders["gpt1"], tmp_path).settings)
    corpus = load_corpus(plan_on("the old cat 猫 sat. " * 60, folders["gpt1"], tmp_path).settings)
    assert corpus.read("the old 猫")
    with pytest.raises(InputError, match="cannot read the prompt"):
        corpus.read("a 小猫在睡觉")
