"""From the bytes of a user's file to its text: UTF-8, Windows-1252, or UTF-16 as Excel saves it."""

import math
from pathlib import Path
from typing import TextIO

_SAMPLE_BYTES = 2**18
_NOT_ASCII = bytes(range(128, 256))


def open_text(path: Path) -> TextIO:
    """A stream of the file's text. A byte that has no meaning stays visible, as an escape."""
    from charset_normalizer import from_bytes

    with path.open("rb") as stream:
        sample = stream.read(_SAMPLE_BYTES)
        if stream.read(1):
            sample = sample.rstrip(_NOT_ASCII)  # so that it does not end in half a character
    # The library would rate how much the text looks like a language, and so misreads one short
    # table of numbers in five. With that rating off, it takes the first encoding that is valid.
    match = from_bytes(
        sample,
        cp_isolation=["utf_8", "cp1252", "utf_16"],
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    encoding = match.encoding if match and match.encoding != "utf_8" else "utf_8_sig"
    return path.open(encoding=encoding, errors="backslashreplace")


def read_text(path: Path) -> str:
    """The text of a file in UTF-8, Windows-1252 or UTF-16.

    Parameters
    ----------
    path
        The file. UTF-16 is known by its byte-order mark.

    Returns
    -------
    str
        The text without a byte-order mark, and with one kind of line end.
    """
    with open_text(path) as stream:
        return stream.read()
