"""Other programs' configs, which NormLab refuses, and the JSON files that are none."""

import re
from contextlib import suppress
from pathlib import Path

REFUSAL = (
    "NormLab does not read JSON, YAML or Python configs. Write the settings in a TOML file, one on "
    "a line, such as `lr = 1e-3`. To train on this file, choose it as the text"
)
_SUFFIXES = (".json", ".jsonc", ".json5", ".yaml", ".yml", ".py")
_HEAD_BYTES = 20_000
_RESULTS = re.compile(r'"(runs|cells)": ?\[|"experiment": ?"format = ')
_RECORDS = re.compile(
    r"\{.*\}[ \t]*[\r\n]\s*\{"  # JSON Lines
    r'|\[\s*\{(?s:.*?)"text"\s*:\s*"'  # a list of documents
    r'|\{.*?"text"\s*:\s*"(?:[^"\\]|\\.){300}'  # one document; a config's `text` is a short path
)


def is_config(path: Path) -> bool:
    """By its name's ending. A JSON file may also be a corpus, or results."""
    if path.suffix.lower() == ".json":
        return not (is_json_results(path) or _RECORDS.match(_head(path)))
    return path.suffix.lower() in _SUFFIXES


def is_json_results(path: Path) -> bool:
    if path.suffix.lower() != ".json":
        return False
    head = _head(path)
    return not _RECORDS.match(head) and (path.name == "summary.json" or bool(_RESULTS.search(head)))


def _head(path: Path) -> str:
    """Only ASCII is looked for, so UTF-16 need only lose its zeros."""
    with suppress(OSError, ValueError):
        if path.is_file():  # A pipe cannot be read twice.
            with path.open("rb") as file:
                return file.read(_HEAD_BYTES).replace(b"\0", b"").decode("ascii", "ignore").strip()
    return ""
