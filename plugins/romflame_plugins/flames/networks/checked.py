"""A network that has been checked, and the cache that keeps compiled ones between runs.

An entry is an .npz file of plain arrays and JSON. Its name is a hash of all that it was made from:
the model file, the keys, and this package's version and code. Whatever goes wrong with the cache,
the network is simply checked again.
"""

import hashlib
import json
import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

import romflame
from romflame.flame import DenseNetwork, Layer
from romflame.io import ModelInfo

_MOST_ENTRIES, _MOST_BYTES = 200, 500_000_000
_ARRAYS = "inputs", "links", "bias"


@dataclass(frozen=True, eq=False)
class CheckedNetwork:
    """What loading has found out about a file, before `output_scale` and `output_offset`."""

    info: ModelInfo | None
    members: tuple[Any, ...]
    """Each a `DenseNetwork`, or else a function that calls onnxruntime."""
    size: int
    """The length of the history, or of the state."""
    noise_floor: float
    not_compiled: str | None
    """Why the members are not compiled."""
    side_files: tuple[Path, ...] = ()
    """The files beside the model that hold its weights."""


def cache_entry(path: Path, keys: str) -> Path | None:
    """Where the network of a file is kept, or None if there is no cache."""
    from platformdirs import user_cache_dir

    with suppress(Exception):
        if folder := os.environ.get("ROMFLAME_CACHE", user_cache_dir("romflame", False)):
            made_from = json.dumps([_digest(path), keys, romflame.__version__, _code_digests()])
            return Path(folder, "networks", f"{hashlib.sha256(made_from.encode()).hexdigest()}.npz")
    return None


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def _code_digests() -> list[str]:
    """An installation from source changes without changing its version."""
    return [_digest(file) for file in sorted(Path(__file__).parent.glob("*.py"))]


def recalled(entry: Path, path: Path) -> CheckedNetwork | None:
    """The network of the file at `path`, if the entry is there and whole. A zip has checksums."""
    with suppress(Exception), entry.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        facts = json.loads(arrays["facts"].tobytes())
        side_files = {path.parent / name: digest for name, digest in facts["side_files"].items()}
        if any(_digest(file) != digest for file, digest in side_files.items()):
            return None
        members = []
        for count, layers in enumerate(facts["layers"]):
            inputs, links, bias = (arrays[f"{name}_{count}"] for name in _ARRAYS)
            members.append(DenseNetwork(inputs, links, bias, tuple(map(Layer._make, layers))))
        info = facts["info"] and ModelInfo.model_validate_json(facts["info"])
        with suppress(OSError):
            os.utime(entry)  # those that have gone unused for longest are removed first
        size, noise_floor = facts["size"], facts["noise_floor"]
        return CheckedNetwork(info, tuple(members), size, noise_floor, None, tuple(side_files))
    return None


def keep(checked: CheckedNetwork, entry: Path, path: Path) -> None:
    """Write the entry under another name and then rename it, so that no reader sees half of it."""
    if checked.not_compiled:
        return
    with suppress(OSError):
        facts = {
            "info": checked.info and checked.info.model_dump_json(),
            "layers": [member.layers for member in checked.members],
            "size": checked.size,
            "noise_floor": checked.noise_floor,
            "side_files": {str(f.relative_to(path.parent)): _digest(f) for f in checked.side_files},
        }
        arrays = {"facts": np.frombuffer(json.dumps(facts).encode(), np.uint8)}
        for count, member in enumerate(checked.members):
            arrays |= {f"{name}_{count}": getattr(member, name) for name in _ARRAYS}
        entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=entry.parent) as folder:
            np.savez(draft := Path(folder, entry.name), **arrays)  # type: ignore[arg-type]
            draft.replace(entry)
        _remove_oldest(entry.parent)


def _remove_oldest(folder: Path) -> None:
    entries = [(entry.stat(), entry) for entry in folder.glob(f"{'[0-9a-f]' * 64}.npz")]
    entries.sort(key=lambda each: -each[0].st_mtime)
    sizes = np.cumsum([status.st_size for status, _ in entries])
    for count, (_, entry) in enumerate(entries):
        if count >= _MOST_ENTRIES or sizes[count] > _MOST_BYTES:
            entry.unlink(missing_ok=True)
