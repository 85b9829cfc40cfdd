"""Where a result or a model came from: the version, the settings and the input files."""

import hashlib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from pydantic import Field

from romflame.settings import Settings
from romflame.version import __version__


class Provenance(Settings):
    version: str = __version__
    settings: dict[str, Any] = Field(default_factory=dict)
    """The case or training file, with every default filled in."""
    files: dict[str, str] = Field(default_factory=dict)
    """The SHA-256 of each input file."""

    def with_settings(self, **settings: Any) -> Self:
        return self.model_copy(update={"settings": self.settings | settings})

    def without_folders(self) -> dict[str, Any]:
        """For a model, which is passed on."""
        files = [{"name": _bare(path), "sha256": digest} for path, digest in self.files.items()]
        return {"settings": _bare(self.settings), "files": files}


def _bare(value: Any) -> Any:
    if isinstance(value, dict):
        return {_bare(key): _bare(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_bare(item) for item in value]
    return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value


def file_hashes(paths: Iterable[Path]) -> dict[str, str]:
    states = {path: path.stat() for path in dict.fromkeys(paths)}
    return {str(path): _digest(path, (s.st_size, s.st_ctime_ns)) for path, s in states.items()}


@lru_cache(maxsize=256)
def _digest(path: Path, version: object) -> str:
    """Remembered for each `version` of the file, since a sweep asks at every point."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
