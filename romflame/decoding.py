"""From the bytes of a user's file to its text."""

import io
from pathlib import Path


def decode(content: bytes) -> str:
    """Text without a byte-order mark, and with one kind of line end."""
    from charset_normalizer import from_bytes

    # The library would rate how much chunks of the text look like a language, and so misread short
    # tables of numbers. With empty chunks, it takes the first encoding that is valid.
    encodings = ["utf_8", "utf_16", "cp1252", "latin_1"]
    found = from_bytes(
        content, steps=1, chunk_size=0, cp_isolation=encodings, preemptive_behaviour=False
    )
    return io.IncrementalNewlineDecoder(None, translate=True).decode(str(found.best()), final=True)


def read_text(path: Path) -> str:
    """The text of a file in UTF-8, Windows-1252, Latin-1, or UTF-16 with its byte-order mark."""
    return decode(path.read_bytes())
