"""A check of the tags in MATLAB's versions 5 to 7. scipy trusts them, and a bad one crashes it."""

import io
import math
import struct
import zlib

from romflame.errors import InputError
from romflame.io.limits import MAX_UNPACKED_BYTES, check_size

_HEADER, _START = 128, 4096
_PLAIN_TYPES = frozenset({1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18})
_MATRIX, _COMPRESSED = 14, 15
_CHAR_CLASS, _SPARSE_CLASS, _FUNCTION_CLASS = 4, 5, 16
_NUMERIC = range(_SPARSE_CLASS + 1, _FUNCTION_CLASS)
_COMPLEX_FLAG = 0x800


def checked_variable(stream: io.BytesIO) -> io.BytesIO:
    """A file of one variable, found sound."""
    file = stream.getvalue()
    order = "<" if file[_HEADER - 2 : _HEADER] == b"IM" else ">"
    if struct.unpack_from(f"{order}I", file, _HEADER)[0] == _COMPRESSED:
        packed = memoryview(file)[_HEADER + 8 :]
        # A real matrix has all its tags at its start, so it need not be unpacked twice.
        start = file[:_HEADER] + zlib.decompressobj().decompress(packed[:_START], _START)
        is_matrix = struct.unpack_from(f"{order}I", start, _HEADER + 16)[0] & 0xFF in _NUMERIC
        if is_matrix and _parts_unseen(start, order) == 0:
            return stream
        file = file[:_HEADER] + zlib.decompressobj().decompress(packed, MAX_UNPACKED_BYTES)
    _parts_unseen(file, order)
    return io.BytesIO(file)


def _parts_unseen(file: bytes, order: str) -> int:
    """Check each tag, and return how many parts the last array lacks where the bytes end."""
    at, parts_due = _HEADER, 0
    while at + 8 <= len(file):
        kind, size = struct.unpack_from(f"{order}II", file, at)
        at += 8
        if kind & 0xFFFF in _PLAIN_TYPES:
            at += 0 if kind >> 16 else size + -size % 8  # a small element lies within its tag
            parts_due -= 1
        elif kind != _MATRIX or parts_due > 0:
            raise InputError("it is damaged")
        elif size:
            flags, _, _, length = struct.unpack_from(f"{order}4I", file, at + 8)
            at, array_class = at + 16, flags & 0xFF
            if array_class <= _CHAR_CLASS:  # cells, structs and letters take a byte each, or more
                count = math.prod(struct.unpack_from(f"{order}{length // 4}I", file, at + 8))
                check_size(count, max(len(file), 10**6), "elements declared")
            if _CHAR_CLASS <= array_class < _FUNCTION_CLASS:
                # The shape, the name and the values; an imaginary part; two arrays of indices.
                parts_due = 3 + bool(flags & _COMPLEX_FLAG) + 2 * (array_class == _SPARSE_CLASS)
    return parts_due
