"""Reading TOML as people type it, and naming the cause when it cannot be read."""

import re
import tomllib
from typing import Any

from normlab.engine.base.errors import InputError
from normlab.engine.base.files import Decoded, decode
from normlab.engine.base.values import TypedFloat
from normlab.engine.formats.limits import checked_extent
from normlab.engine.formats.schema import LISTED

# What released files may be in. A few short lines are too little to tell other code pages apart.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_BACKSLASHES = "in double quotes a backslash starts an escape; put the path in single quotes"
_HINTS = (
    (r"^\s*(```|~~~)", "remove the Markdown fences above and below the settings"),
    (r"^[^\"'#]*[\uff01-\uff5e\u3000]", "it holds full-width characters; type plain ones"),
    (r"[“”‘’]", 'use straight quotes ("), not curly ones'),
    (r'"[^"]*\\', _BACKSLASHES),
    (
        r"=\s*[1-9]\d{0,2}([, .']\d{3})+\s*(#|$)",
        "write the number without separators, or with a point if it has decimals",
    ),
    (r"=\s*\d+,\d+\s*(#|$)", "write the number with a point, or put it in quotes"),
    (r"=[^#]*[,;]\s*(#|$)", "remove the comma or semicolon at the end of the line"),
    (r"=\s*\.\d", "write a 0 before the point"),
    (r"=\s*(True|False|TRUE|FALSE)\b", "write true or false in lower case"),
    (r"=\s*(None|null)\b", "leave the line out to get the default"),
    (r"=\s*[A-Za-z]", "put words in quotes"),
    (r"""^\s*["']?\w+["']?\s*:""", "write = in place of the colon"),
    (r"\xa0", "it holds a non-breaking space"),
)


def decode_toml(data: bytes, name: str) -> Decoded:
    return decode(data, name, among=_ENCODINGS)


def parse_toml(text: str) -> dict[str, Any]:
    checked_extent(text)
    try:
        return tomllib.loads(text, parse_float=TypedFloat)
    except tomllib.TOMLDecodeError as error:
        raise InputError(_syntax_message(text, str(error))) from error
    except ValueError as error:
        raise InputError("a value is too long to read") from error


def check_path(name: str) -> None:
    """ "C:\\temp\\notes.txt" is valid TOML, but for a name with a tab and a line break in it."""
    if re.search(r"[\t\b\f\n\r]", name):
        raise InputError(f"the path {name!r} has a control character: {_BACKSLASHES}")


def _syntax_message(text: str, problem: str) -> str:
    lines = text.rstrip("\n").split("\n")
    place = re.search(r"at line (\d+)", problem)
    number = min(int(place[1]), len(lines)) if place else len(lines)
    line, problem = lines[number - 1][:500], re.sub(r" \(at .*\)", "", problem)
    header = re.match(r"\s*\[\[?\s*(\w+)\s*\]", line)
    if header and header[1].lower() in LISTED and re.search("twice|overwrite", problem):
        problem = f"start every {header[1]} with double brackets: [[{header[1]}]]"
    elif re.search("twice|overwrite", problem):
        problem = f"this {'table' if header else 'key'} is given twice"
    else:
        problem = next((hint for form, hint in _HINTS if re.search(form, line)), problem)
    return f"syntax error on line {number} ({line.strip()[:60]}): {problem}"
