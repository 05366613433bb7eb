import math
import random
import unicodedata

import pytest

from normlab.engine import InputError
from normlab.engine.settings.table import Settings
from normlab.engine.text.corpus import Corpus, load_corpus, slow_to_load
from normlab.engine.wording.remarks import remarks
from tests.helpers import losses, tiny

MAX_ALPHABET, MAX_TEXT_BYTES = 20_000, 100_000_000
FRENCH = "Où est le café, Zoë? À côté de l’hôtel — très cher.\n" * 12
FORMS = {
    "BOM": FRENCH.encode("utf-8-sig"),
    "UTF-16": FRENCH.encode("utf-16"),
    "UTF-16 unmarked": FRENCH.encode("utf-16-le"),
    "UTF-32": FRENCH.encode("utf-32"),
    "Windows-1252": FRENCH.encode("cp1252"),
    "CRLF": FRENCH.replace("\n", "\r\n").encode(),
    "decomposed": unicodedata.normalize("NFD", FRENCH).encode(),
}


def written(folder, data, name="text.txt"):
    (folder / name).write_bytes(data)
    return str(folder / name)


def test_the_built_in_text_is_the_same_everywhere():
    corpus = load_corpus(Settings())
    assert corpus.sha256 == "9334a42025d4f408aaa403d66b720752cf52b929ff13068e5f6c304f09a5950a"
    assert corpus.baseline == pytest.approx(2.867998166743229)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_files_losses(form, tmp_path):
    clean = losses(tiny(steps=3, text=written(tmp_path, FRENCH.encode(), "clean.txt")))
    assert losses(tiny(steps=3, text=written(tmp_path, FORMS[form]))) == clean


@pytest.mark.parametrize(
    "sample", ["猫が魚を食べた。", "кошка спит ", "القطة نائمة ", "बिल्ली सो रही है ", "🐈🐟 𝒳"]
)
def test_any_script_works(sample, tmp_path):
    corpus = load_corpus(Settings(text=written(tmp_path, (sample * 60).encode())))
    assert set(corpus.alphabet) == set(sample)
    assert "".join(corpus.alphabet[token] for token in corpus.training[: len(sample)]) == sample


@pytest.mark.parametrize(
    ("data", "message"),
    [
        pytest.param(data, message, id=message)
        for data, message in [
            (b"", "is empty"),
            (b"\xef\xbb\xbf \n", "is empty"),
            (b"too few words", "too short.*needs 161"),
            (b"a" * 999 + b"\n", "only one symbol"),
            (b"a\n" * 500, "has only one symbol"),
            (b"a" * 135 + b"bc" * 15 + b"a" * 135, "one symbol, so there is nothing"),
            (b"{\\rtf1 " + b"some words " * 30, "Rich Text"),
            (b"%PDF-1.7 " + FRENCH.encode(), "a PDF"),
            (b"PK\x03\x04" + bytes(300), r"\.docx"),
            (random.Random(0).randbytes(5000), "binary"),
            (
                "".join(map(chr, range(0x20000, 0x20001 + MAX_ALPHABET))).encode(),
                "alphabet above the limit",
            ),
        ]
    ],
)
def test_a_bad_text_is_named_for_what_it_is(data, message, tmp_path):
    with pytest.raises(InputError, match=f"text.txt.*{message}"):
        load_corpus(Settings(text=written(tmp_path, data)))


def test_too_large_a_text_is_refused_unread(tmp_path):
    with open(path := tmp_path / "huge.txt", "wb") as file:
        file.truncate(MAX_TEXT_BYTES + 1)
    with pytest.raises(InputError, match="the limit is 100 MB"):
        load_corpus(Settings(text=str(path)))


def test_a_changed_or_missing_text_is_named(tmp_path):
    (settings, _) = tiny(text=written(tmp_path, FRENCH.encode())).pinned().all_settings
    written(tmp_path, FORMS["CRLF"])
    assert load_corpus(settings).sha256 == settings.text_sha256  # the same text in another form
    written(tmp_path, FRENCH.upper().encode() * 2)
    with pytest.raises(InputError, match=r'"text\.txt" has changed'):
        load_corpus(settings)
    (tmp_path / "text.txt").unlink()
    with pytest.raises(InputError, match=r'"text\.txt" is missing'):
        load_corpus(settings)


def test_the_baseline_is_the_entropy_of_the_training_part():
    assert Corpus.from_text("aab" * 30 + "z" * 10).baseline == pytest.approx(
        math.log(3) - 2 / 3 * math.log(2)
    )


@pytest.mark.parametrize("before", range(249_995, 250_001))
def test_reading_in_pieces_changes_nothing(before):
    text = "x" * before + "e\u0323\u0301\u1100\u1161\u11a8" + "xy" * 20_000
    corpus = Corpus.from_text(text)
    assert corpus.alphabet == "".join(sorted(set(unicodedata.normalize("NFC", text))))


CODE_PAGES = {
    "cp1250": "Mały kot śpi pod stołem, a żółta gęś idzie przez łąkę. Dziewczynka czyta książkę. ",
    "windows-1250": "Příliš mnoho lidí čeká před nádražím. Děti si hrají u řeky a učitel čte. ",
    "cp1254": "Küçük kız ağacın altında kitap okuyor. Yaşlı adam çarşıya gidiyor ve ışığı açıyor. ",
    "gbk": "小猫在桌子下面睡觉，老师在教室里给学生们讲故事。我们一起去公园散步。",
    "cp1252": "Den lilla flickan går över ängen på söndag, och hunden väntar vid sjön. ",
}


@pytest.mark.parametrize("encoding", CODE_PAGES)
def test_a_code_page_is_read_correctly_and_named(encoding, tmp_path):
    text = CODE_PAGES[encoding] * 12
    experiment = tiny(text=written(tmp_path, text.encode(encoding)))
    assert load_corpus(experiment.plans[0].settings).sha256 == Corpus.from_text(text).sha256
    assert "text.txt was read as" in remarks(experiment)[0]


def test_encoding_overrides_the_detection(tmp_path):
    path = written(tmp_path, (CODE_PAGES["cp1250"] * 12).encode("cp1250"))
    assert "³" in load_corpus(Settings(text=path, encoding="cp1252")).alphabet
    (note,) = remarks(tiny(text=path, encoding="utf-8"))
    assert "damaged bytes" in note and "If it is not utf-8 text, change `encoding`" in note


def test_the_shortest_text_and_the_largest_alphabet(tmp_path):
    assert len(load_corpus(Settings(text=written(tmp_path, b"ab" * 80 + b"a"))).validation) == 17
    with pytest.raises(InputError, match="it has 160 characters, and context 16 needs 161"):
        load_corpus(Settings(text=written(tmp_path, b"ab" * 80)))
    alphabet = "".join(map(chr, range(0x20000, 0x20000 + MAX_ALPHABET)))
    assert Corpus.from_text(alphabet).alphabet == alphabet


def test_a_symbol_that_only_the_held_out_part_has_counts_as_seen_once():
    surprise = Corpus.from_text("aab" * 30 + "z" * 10).surprise
    assert surprise == pytest.approx([math.log(90 / 60), math.log(90 / 30), math.log(90)])


def test_a_prompt_is_read_as_the_text_was_and_three_strangers_are_named():
    corpus = Corpus.from_text("aé\n" * 9)
    assert corpus.read("e\u0301\r\na") == [2, 0, 1]
    with pytest.raises(
        InputError, match=r"has 'w' .*, 'x' .*, 'y' \(latin small letter y\), which"
    ):
        corpus.read("wwxayz")


def test_the_last_eight_texts_are_not_read_again(tmp_path):
    texts = [Settings(text=written(tmp_path, b"ab" * 99, f"{n}.txt")) for n in range(9)]
    first, second, *_ = map(load_corpus, texts)
    assert load_corpus(texts[1]) is second
    assert load_corpus(texts[0]) is not first


def test_only_an_unread_text_of_2_to_100_megabytes_is_slow_to_load(tmp_path):
    def slow(size, **values):
        with open(tmp_path / "text.txt", "wb") as file:
            file.truncate(size)
        return slow_to_load(Settings(text=str(tmp_path / "text.txt"), **values))

    sizes = 2_000_000, 2_000_001, MAX_TEXT_BYTES, MAX_TEXT_BYTES + 1
    assert [*map(slow, sizes), slow(3_000_000, model="textbook")] == [
        False,
        True,
        True,
        False,
        False,
    ]
    load_corpus(read := Settings(text=written(tmp_path, b"ab" * 1_000_001), encoding="ascii"))
    assert not any(map(slow_to_load, [read, Settings(), Settings(text=str(tmp_path / "missing"))]))
