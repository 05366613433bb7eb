"""In a text with no symbol twice, a token's id is its place."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from normlab.engine.base.errors import InputError
from normlab.engine.settings.table import Settings
from normlab.engine.text.corpus import Batches, load_corpus
from normlab.engine.text.split import Split, draw_windows
from normlab.engine.text.stories import write_stories
from tests.helpers import histories, tiny


@settings(max_examples=60)
@given(context=st.integers(1, 512), spare=st.integers(1, 30_000))
def test_windows_cross_no_seam_and_the_parts_share_no_token(context, spare):
    size, random = 10 * context + spare, np.random.default_rng(0)
    split = Split.spread(size, context)
    places, held_out = np.arange(size), split.held_out()
    assert np.count_nonzero(held_out) == size - size * 9 // 10
    assert (split.held_out(700) == held_out[:700]).all()
    for part, lengths in ((held_out, split.validation), (~held_out, split.training)):
        windows = draw_windows(places[part], lengths, 300, context, random)
        assert (np.diff(windows) == 1).all() and part[windows].all()


def test_every_window_inside_a_stretch_is_drawn():
    windows = draw_windows(np.arange(12), (4, 3, 5), 200, 2, np.random.default_rng(0))
    assert set(windows[:, 0]) == {0, 1, 4, 7, 8, 9}


@pytest.mark.parametrize("context", [4, 16, 100])
def test_a_file_is_held_out_from_all_over_at_any_context(context, tmp_path):
    text = "".join(chr(0x4E00 + place) for place in range(6000))
    (path := tmp_path / "a.txt").write_text(text, encoding="utf-8")
    corpus = load_corpus(Settings(text=str(path), encoding="utf-8", context=context))
    assert corpus.spell(corpus.tokens()) == text
    assert set(corpus.validation // 1200) == set(range(5))
    assert all(stretch in text for stretch in corpus.held_out_texts(500))
    for draw in (corpus.training_windows, corpus.validation_windows):
        assert (np.diff(draw(500, context, np.random.default_rng(0))) == 1).all()


@pytest.mark.parametrize("limit", [5, 40, 150])
def test_a_limit_keeps_training_to_the_first_tokens_of_the_training_part(limit, tmp_path):
    (path := tmp_path / "a.txt").write_text(
        "".join(chr(0x4E00 + place) for place in range(1600)), encoding="utf-8"
    )
    limited = Settings(text=str(path), encoding="utf-8", context=4, batch=512, text_limit=limit)
    corpus = load_corpus(limited)
    windows = np.concatenate([Batches(corpus, limited)[step] for step in range(4)])
    assert set(windows.ravel()) == set(corpus.training[:limit])
    assert (np.diff(windows) == 1).all()


def test_a_limit_that_leaves_no_window_is_refused():
    with pytest.raises(InputError, match=r"text_limit \(16\) must be above context \(16\)"):
        Settings.from_values({"text_limit": 16})


def test_small_print_at_the_end_does_not_decide_the_validation_loss(tmp_path):
    (path := tmp_path / "book.txt").write_text(write_stories()[:18_000] + "NO WARRANTY; " * 154)

    def gap(**values):
        experiment = tiny(text=path, placement="pre", lr=1e-2, steps=60, batch=16, **values)
        (history,) = histories(experiment, diagnostics=True).values()
        return history.validation().loss - history.mean_loss[-1]

    assert abs(gap()) < 0.25 and gap(held_out="end") > 2
