import pytest

from normlab.engine import InputError
from normlab.engine.base.files import decode
from normlab.engine.settings.table import Settings
from normlab.engine.text.corpus import load_corpus
from normlab.engine.wording.remarks import remarks
from tests.helpers import tiny

FRENCH = "L'élève a déjà fermé la fenêtre, car la leçon commence très tôt à l'école. "
SAMPLES = {
    "iso8859-2 cp852 mac-latin2 cp1250": (
        "Śpiący pies leży pod ławką, a dzieci wciąż się śmieją. Późną jesienią idą do źródła. "
    ),
    "iso8859-2 cp852 cp1250": (
        "Naše škola stojí u řeky a žáci už čekají před třídou. Učitel ještě píše další úlohu. "
    ),
    "iso8859-1 cp850 mac-roman cp1252": FRENCH,
    "cp437 mac-roman cp1252": (
        "Die Schüler müssen früh aufstehen, denn die größte Prüfung fängt schön pünktlich an. "
    ),
    "iso8859-5 cp866 mac-cyrillic koi8-r cp1251": (
        "Утром студенты пришли на лекцию. Учитель объясняет, почему глубокая сеть учится плохо. "
    ),
    "iso8859-7 cp737 cp1253": (
        "Άρχισε το μάθημα και οι φοιτητές ακούν τον δάσκαλο. Το δίκτυο μαθαίνει πολύ αργά. "
    ),
    "cp857 cp1254": "Öğrenciler sabah sınıfa girdi ve öğretmen ağın nasıl çalıştığını gösterdi. ",
    "cp1255": "התלמידים נכנסו לכיתה בבוקר והמורה הסביר להם איך הרשת לומדת. ",
    "iso8859-6 cp1256": "دخل الطلاب إلى القاعة في الصباح وشرح المعلم كيف تتعلم الشبكة. ",
    "cp1257": "Mokiniai ryte atėjo į klasę, o mokytoja paaiškino, kaip žmonės mokosi kalbų. ",
    "cp932 euc-jp": "学生たちは朝早く教室に入り、先生はネットワークの学び方を説明しました。",
    "cp949": "학생들은 아침에 교실에 들어왔고 선생님은 신경망이 배우는 방법을 설명했습니다. ",
}


@pytest.mark.parametrize(
    ("encoding", "sample"),
    [
        pytest.param(encoding, sample, id=encoding)
        for encodings, sample in SAMPLES.items()
        for encoding in encodings.split()
    ],
)
def test_iso_dos_mac_and_windows_texts_are_read(encoding, sample):
    text = f"{sample}\n" * 4
    assert decode(text.encode(encoding), "a.txt").text == text


@pytest.mark.parametrize(
    ("encoding", "ending", "damage"),
    [
        ("utf-8", b"\x92 and so on", "1 damaged byte, which was"),
        ("utf-8", "€".encode()[:2], "2 damaged bytes, which were"),
        ("utf-8", "\ufffd".encode() + b"\xff a \xfe b \xc0", "3 damaged bytes, which were"),
        ("utf-16", b"a", "1 damaged byte, which was"),
        ("cp1252", b"\x81", "1 damaged byte, which was"),
    ],
)
def test_with_an_encoding_damaged_bytes_are_replaced_and_counted(
    encoding, ending, damage, tmp_path
):
    (path := tmp_path / "a.txt").write_bytes((FRENCH * 4).encode(encoding) + ending)
    experiment = tiny(text=str(path), encoding=encoding)
    corpus = load_corpus(experiment.plans[0].settings)
    text = corpus.spell(corpus.tokens())
    assert text.startswith(FRENCH * 4 + "\ufffd")
    assert remarks(experiment) == [
        f"a.txt has {damage} replaced by \ufffd. If it is not {encoding} text, change `encoding`."
    ]


def test_the_note_on_a_detected_encoding_names_the_first_byte_that_is_not_utf_8(tmp_path):
    (path := tmp_path / "a.txt").write_bytes(f"One\nTwo\n{FRENCH * 4}".encode("cp1252"))
    assert "since byte 0xE9 on line 3 is not UTF-8" in remarks(tiny(text=path))[0]


def test_without_an_encoding_a_cut_text_is_refused_with_the_cure():
    with pytest.raises(InputError, match='With `encoding = "utf-8"`'):
        decode((FRENCH * 4 + "é").encode()[:-1], "a.txt")


def test_runs_that_read_their_text_in_another_encoding_point_to_the_setting(tmp_path):
    (path := tmp_path / "a.txt").write_bytes((FRENCH * 4).encode("mac-roman"))
    misread = load_corpus(Settings(text=str(path), encoding="cp1252")).sha256
    with pytest.raises(InputError, match=r"did not read it as MacRoman; `encoding`"):
        load_corpus(Settings(text=str(path), text_sha256=misread))


def test_a_replacement_character_in_a_sound_file_is_no_damage(tmp_path):
    (path := tmp_path / "a.txt").write_text(FRENCH * 4 + "\ufffd", encoding="utf-8")
    assert remarks(tiny(text=str(path), encoding="utf-8")) == []


def test_a_half_space_is_a_symbol_of_a_text_and_of_a_prompt(tmp_path):
    (path := tmp_path / "a.txt").write_text("او می\u200cرود. " * 30, encoding="utf-8")
    corpus = load_corpus(Settings(text=str(path)))
    assert corpus.spell(corpus.read("می\u200c")) == "می\u200c"


def test_a_run_stored_with_a_misread_text_still_opens_and_says_how_it_is_read(tmp_path):
    (path := tmp_path / "old.txt").write_bytes((20 * next(iter(SAMPLES.values()))).encode("latin2"))
    stored = load_corpus(Settings(text=str(path), encoding="cp1250")).sha256
    assert load_corpus(Settings(text=str(path))).sha256 != stored
    experiment = tiny(text=path, text_sha256=stored)
    assert load_corpus(experiment.plans[0].settings).sha256 == stored
    assert "1250" in remarks(experiment)[0]
