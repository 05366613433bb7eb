"""Corpora that are saved as JSON records, each with a document in its `text` field."""

import json
from pathlib import PurePath

from normlab.engine.base.errors import InputError

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_UNREADABLE = object()


def text_of_records(content: str, name: str) -> str | None:
    """The documents, each ending a line. None unless these are JSON records and some have one."""
    named_json = PurePath(name).suffix.lower() in JSON_SUFFIXES
    start = content[:1000].lstrip()[:1]
    if not (named_json or start == "{"):
        return None
    if start == "[" and isinstance(listed := _parsed(content), list):
        return "".join(map(_document, listed)) or None
    documents, damaged = [], 0
    for number, line in enumerate(content.split("\n"), start=1):
        # Files that were joined end to end each bring their byte-order mark.
        if not (line := line.removeprefix("\ufeff").strip()):
            continue
        if (record := _parsed(line)) is _UNREADABLE:
            damaged = damaged or number
        elif document := _document(record):
            documents.append(document)
        if damaged and not named_json:
            return None
        if damaged and documents:
            raise InputError(f"line {damaged:,} of {name} is not valid JSON; mend it or remove it")
    return "".join(documents) or None


def _parsed(source: str) -> object:
    try:
        return json.loads(source, strict=False)
    except (ValueError, RecursionError):
        return _UNREADABLE


def _document(record: object) -> str:
    if not (isinstance(record, dict) and isinstance(text := record.get("text"), str) and text):
        return ""
    # JSON can spell half of an emoji, which is no character.
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n") + "\n"
