"""Telling a config from a text, by its name or by its first lines. Nothing in it is ever run."""

import re
from contextlib import suppress
from pathlib import Path, PurePath

from normlab.engine.settings.spelling import setting_named, why_ignored

HEAD = 20_000  # the characters that are looked at
_BY_SUFFIX = {".json": "JSON", ".jsonc": "JSON", ".json5": "JSON", ".yaml": "YAML", ".yml": "YAML"}
_JSON_START = re.compile(r"""(\[\s*)?\{\s*(//.*\n\s*)?(["'][^"'\n]*["']|\w+)\s*:""")
_RESULTS = re.compile(r'"(runs|cells)": ?\[|"experiment": ?"format = ')
_PAIR = re.compile(
    r"""(?<![\w-])(\w{1,40})["']?(?:: ?(?:int|float|bool|str) ?=| {0,40}[:=])[ \t]*([^\s,#})]*)"""
)
_YAML_LINE = re.compile(r"[\w.-]+:(\s+\S+(\s+#.*)?|\s+[\[{\"'#].*)?|- .*|---")
_ASSIGNMENT = re.compile(r"[\w.]+(: ?[\w\[\]| ]+)?\s*=.*|\[[\w.\[\]]+\]|[\])}],?|[\"'].*,")
_PYTHON_LINE = re.compile(r"(import \w|from [\w.]+ import |class \w+[(:]|def \w+\(|@\w).*")
_PYTHON_VALUE = re.compile(r"=\s*(True\b|False\b|None\b|[\w.]*\(|\{\s*$|\d+\s*[*/])", re.M)
_TWO_RECORDS = re.compile(r"\{.*\}[ \t]*[\r\n]\s*\{")
_LISTED_DOCUMENT = re.compile(r'\[\s*\{.*?"text"\s*:\s*"', re.S)
# A config's `text` is a path, which is shorter.
_DOCUMENT = re.compile(r'\{.*?"text"\s*:\s*"(?:[^"\\]|\\.){300}')


def holds_records(text: str, name: str) -> bool:
    """Whether this is the head of a corpus: JSON Lines, or a JSON list of documents."""
    if PurePath(name).suffix.lower() in (".jsonl", ".ndjson"):
        return True
    head = text[:HEAD].strip()
    return any(form.match(head) for form in (_TWO_RECORDS, _LISTED_DOCUMENT, _DOCUMENT))


def config_language(text: str, name: str) -> str | None:
    """JSON, YAML, Python or TOML, if the text looks like a config. NormLab's results do not."""
    if holds_records(text, name):
        return None
    text, suffix = text[:HEAD].strip(), PurePath(name).suffix.lower()
    keys = {key for key, _ in _PAIR.findall(text) if setting_named(key) or why_ignored(key)}
    lines = [line.strip() for line in text.splitlines()]
    lines = [line for line in lines if line and not line.startswith(("#", "//"))]

    def mostly(*forms: re.Pattern[str]) -> bool:
        fitting = [line for line in lines if any(form.fullmatch(line) for form in forms)]
        return bool(lines) and len(fitting) >= 0.7 * len(lines)

    is_object = _JSON_START.match("\n".join(lines))
    if is_object or _BY_SUFFIX.get(suffix) == "JSON":
        is_results = _RESULTS.search(text) or (name == "summary.json" and not keys)
        is_config = keys or (is_object and suffix in _BY_SUFFIX)
        return "JSON" if is_config and not is_results else None
    if suffix in _BY_SUFFIX or (keys and mostly(_YAML_LINE)):
        return "YAML"
    assigns = mostly(_ASSIGNMENT, _PYTHON_LINE)
    if suffix == ".py":
        return "Python" if keys or assigns else None
    if keys and assigns:
        is_python = _PYTHON_VALUE.search(text) or any(map(_PYTHON_LINE.fullmatch, lines))
        return "Python" if is_python else "TOML"
    return None


def head_of(path: Path) -> str:
    """Enough of a file to tell a config by. Keys are ASCII, so only UTF-16 and -32 need care."""
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(HEAD).replace(b"\0", b"").decode("ascii", "ignore")
    return ""


def language_of(path: Path) -> str | None:
    return config_language(head_of(path), path.name)


def what_to_write(text: str) -> str:
    """Advice that uses a few of the config's own numbers."""
    lines = {
        f"{key} = {value}": None
        for key, value in _PAIR.findall(text[:HEAD])
        if setting_named(key) and re.fullmatch(r"\d{1,9}(\.\d{1,9})?(e-?\d{1,3})?", value)
    }
    examples = " and ".join(f"`{line}`" for line in list(lines)[:2] or ["lr = 1e-3"])
    return f"Write its settings in a TOML file (.toml), one on a line, such as {examples}"
