"""The finished jobs of a study, kept so that one which was killed can go on."""

import json
from pathlib import Path
from zlib import crc32

from romflame.errors import InputError
from romflame.studies.parallel import Outcome


class Checkpoint:
    """Outcomes by key, a line each in a file, so that a study that was killed can go on."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self.known: dict[str, Outcome] = {}
        if path and path.exists():
            first, *lines = path.read_bytes().split(b"\n")
            if not (_FIRST_LINE.encode().startswith(first) or path.suffix == ".checkpoint"):
                raise InputError(f"{path}: expected a checkpoint that romflame wrote")
            # A line that is damaged or cut short is left out, and its job is done again.
            entries = (line.rpartition(b"\t") for line in lines)
            self.known = dict(
                json.loads(entry)
                for entry, _, check in entries
                if entry and check == b"%d" % crc32(entry)
            )

    def add(self, key: str, outcome: Outcome) -> None:
        self.known[key] = outcome
        if not self._path or "error" in outcome:  # a failure is tried again next time
            return
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            entry = json.dumps([key, outcome])
            with self._path.open("a") as file:
                start = "" if file.tell() else _FIRST_LINE
                file.write(f"{start}\n{entry}\t{crc32(entry.encode())}")
        except OSError as error:
            raise InputError(f"{self._path}: cannot be written: {error.strerror}") from None


_FIRST_LINE = "romflame checkpoint 1"
