import bz2
import gzip
import io
import json
import lzma
import zipfile

import pytest

from normlab.engine import InputError
from normlab.engine.formats.configs import is_config
from normlab.engine.formats.sweep_results import holds_sweep
from normlab.engine.settings.table import Settings
from normlab.engine.text.corpus import load_corpus
from normlab.engine.text.stories import write_stories
from normlab.engine.wording.remarks import remarks
from tests.helpers import tiny

DOCUMENTS = [f'Zoë said "{number}" 🐈\u2028and left.\nThe end.' for number in range(20)]
RECORDS = [{"id": number, "text": text} for number, text in enumerate(DOCUMENTS)]
LINES = [json.dumps(record, ensure_ascii=False) for record in RECORDS]
CLEAN = "".join(f"{text}\n" for text in DOCUMENTS)
FORMS = {
    "plain": "\n".join(LINES).encode(),
    "escaped": "\n".join(map(json.dumps, RECORDS)).encode(),
    "BOM and CRLF": "\r\n".join([*LINES, ""]).encode("utf-8-sig"),
    "UTF-16": "\n".join(LINES).encode("utf-16"),
    "blank lines": "\n \n".join(["", *LINES, ""]).encode(),
    "no field": "\n".join(['{"seed": 1}', *LINES, '{"text": null}']).encode(),
}


def text_in(path, data):
    path.write_bytes(data)
    corpus = load_corpus(Settings(text=str(path)))
    return corpus.spell(corpus.tokens())


@pytest.mark.parametrize("name", ["a.jsonl", "a.NDJSON", "a.json", "a.txt"])
@pytest.mark.parametrize("form", FORMS)
def test_json_lines_give_their_text_fields_and_are_no_config(form, name, tmp_path):
    assert text_in(path := tmp_path / name, FORMS[form]) == CLEAN
    assert not is_config(path) and not holds_sweep(path)


def test_a_json_list_of_documents_is_read_likewise(tmp_path):
    assert text_in(path := tmp_path / "a.json", json.dumps(RECORDS, indent=1).encode()) == CLEAN
    assert not is_config(path) and not holds_sweep(path)


def test_records_without_the_field_are_trained_on_as_they_are(tmp_path):
    text = '{"seed": 1, "says": "hello"}\n' * 20
    assert text_in(path := tmp_path / "a.jsonl", text.encode()) == text
    assert remarks(tiny(text=path)) == []


def test_a_cut_record_is_named_by_its_line(tmp_path):
    with pytest.raises(InputError, match=r"line 20 of a\.jsonl is not valid JSON"):
        text_in(tmp_path / "a.jsonl", FORMS["plain"][:-5])


def test_half_an_emoji_is_replaced(tmp_path):
    data = FORMS["plain"] + b'\n{"text": "a\\ud83d"}'
    assert text_in(tmp_path / "a.jsonl", data) == f"{CLEAN}a\ufffd\n"


def zipped(*names):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, CLEAN)
    return data.getvalue()


PACKED = {
    "a.txt.gz": (gzip.compress(write_stories()[:5000].encode(), mtime=0), "Unpack it"),
    "a.txt.bz2": (bz2.compress(CLEAN.encode()), "Unpack it"),
    "a.txt.xz": (lzma.compress(CLEAN.encode()), "Unpack it"),
    "a.zip": (zipped("a.txt"), "Unpack it"),
    "a.docx": (zipped("[Content_Types].xml", "word/document.xml"), "Save it as plain text"),
    "a.pdf": (b"%PDF-1.7 " + CLEAN.encode(), "Save it as plain text"),
}


@pytest.mark.parametrize("name", PACKED)
def test_an_archive_or_a_document_is_refused_with_what_to_do(name, tmp_path):
    data, advice = PACKED[name]
    with pytest.raises(InputError, match=advice) as refusal:
        text_in(tmp_path / name, data)
    assert "encoding" not in str(refusal.value)
