"""The experiment in a PNG's text chunk."""

import io
import struct

from normlab.engine.base.errors import InputError
from normlab.engine.formats.limits import MAX_EXPERIMENT_BYTES

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
KEYWORD = "normlab"
_TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt")
_MOST_CHUNKS = 100_000


def _find_recipe(png: bytes) -> str | None:
    """Other chunks are stepped over, since unpacking the pixels can take gigabytes."""
    from PIL import PngImagePlugin  # launching does not wait for it

    file = io.BytesIO(png)
    file.seek(len(PNG_SIGNATURE))
    stream = PngImagePlugin.PngStream(file)
    for _ in range(_MOST_CHUNKS):
        kind, start, length = stream.read()
        if kind == b"IEND":
            return None
        if kind in _TEXT_CHUNKS and png.startswith(f"{KEYWORD}\0".encode(), start):
            if length > MAX_EXPERIMENT_BYTES:
                raise InputError(
                    "the experiment in this PNG is larger than an experiment file may be"
                )
            stream.crc(kind, stream.call(kind, start, length))
            return str(stream.im_text[KEYWORD])
        file.seek(start + length + 4)  # past its checksum
    raise InputError(f"this PNG has more than {_MOST_CHUNKS:,} chunks")


def read_recipe(png: bytes) -> str:
    try:
        text = _find_recipe(png)
    except InputError:
        raise
    except (OSError, SyntaxError, ValueError, KeyError, struct.error) as error:
        raise InputError("this PNG is damaged or cut short") from error
    if text is None:
        raise InputError(
            "this PNG holds no NormLab experiment. Only figures exported by NormLab do, "
            "and editing or pasting one can remove it"
        )
    return text
