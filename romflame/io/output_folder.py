"""Writing into a user's folder: all files or none, and never over a file that is not ours.

A hidden list in the folder holds a fingerprint of each file that romflame wrote there.
"""

import json
import os
import signal
import tempfile
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

from romflame.errors import InputError
from romflame.settings import absolute_path

Content = str | bytes | Callable[[Path], None]
"""Text, bytes, or a function that writes the file at the path it is given."""

_LIST = ".romflame"


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum


def _stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def _fingerprint(path: Path) -> list[int] | None:
    """The size, time and checksum noted for a file that is as romflame wrote it."""
    note = path.parent / _LIST / path.name
    if not (path.is_file() and note.is_file()):
        return None
    try:
        known: list[list[int]] = json.loads(note.read_bytes())
        # Copying a folder changes the times, and only then must the content be read.
        untouched = [each for each in known if each[:2] == _stamp(path)]
        return next(iter(untouched or [each for each in known if each[2] == _checksum(path)]), None)
    except (ValueError, TypeError, LookupError, OSError):  # a damaged note proves nothing
        return None


def check_writable(folder: Path, names: Iterable[str]) -> None:
    """Refuse now, before any long work, what `write_files` would refuse."""
    nearest = next(
        path for path in (folder, *absolute_path(folder).parents) if os.path.lexists(path)
    )
    if not nearest.is_dir():
        raise InputError(f"{folder}: expected a folder to write in, but {nearest} is a file")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"{folder}: there is no permission to write in {nearest}")
    for path in (folder / name for name in names):
        if os.path.lexists(path) and not _fingerprint(path):
            raise InputError(
                f"{path} is not a file as romflame wrote it, so it is left alone; "
                "move it, or choose another place for the output"
            )


def write_files(folder: Path, files: Mapping[str, Content]) -> list[Path]:
    """Write files into a folder. Earlier ones are replaced only once all new ones are on the disk.

    Parameters
    ----------
    folder
        It is made if need be.
    files
        By name: text, bytes, or a function that writes the file at the path that it is given.

    Returns
    -------
    list of Path
        The files written.

    Raises
    ------
    InputError
        If a file of one of these names is not as romflame wrote it, or if writing fails.
    """
    from filelock import FileLock

    check_writable(folder, files)
    try:
        (folder / _LIST).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="writing-", dir=folder / _LIST) as scratch:
            drafts = {name: Path(scratch, name) for name in files}
            with interrupts_kept():
                for name, draft in drafts.items():
                    _write(draft, files[name])
            # One writer at a time, or its files could end up with another's fingerprints.
            with FileLock(folder / _LIST / ".lock"), interrupts_kept(deferred=True):
                for name, draft in drafts.items():
                    # Both versions count as ours, so that a kill between the steps does no harm.
                    known = [[*_stamp(draft), _checksum(draft)], _fingerprint(folder / name)]
                    _write(Path(scratch, _LIST), json.dumps(list(filter(None, known))))
                    Path(scratch, _LIST).replace(folder / _LIST / name)
                return [draft.replace(folder / name) for name, draft in drafts.items()]
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise InputError(f"{folder}: cannot be written: {cause}") from None


@contextmanager
def interrupts_kept(deferred: bool = False) -> Iterator[None]:
    """Raise Ctrl-C as the block ends, even if a library's clean-up code swallowed it.

    If `deferred`, the block is not interrupted at all.
    """
    in_charge = threading.current_thread() is threading.main_thread()
    if not (in_charge and callable(previous := signal.getsignal(signal.SIGINT))):
        yield
        return
    heard = []

    def hear(number: int, frame: FrameType | None) -> None:
        heard.append(number)
        if not deferred:
            previous(number, frame)

    signal.signal(signal.SIGINT, hear)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
        if heard:
            previous(signal.SIGINT, None)


def _write(path: Path, content: Content) -> None:
    if callable(content):
        content(path)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    with path.open("rb+") as file:
        os.fsync(file.fileno())
