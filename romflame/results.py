"""What every command returns: figures for JSON, arrays for HDF5, and words for people."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from pydantic import ConfigDict, Field, InstanceOf

import romflame
from romflame.errors import InputError
from romflame.io.folder import Content, check_writable, interrupts_kept, write_files
from romflame.io.store import Variable, read_store, write_store
from romflame.settings import Settings
from romflame.version import __version__

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Record(Settings):
    """A part of a result. NaN and infinity are allowed, and become null in JSON."""

    model_config = ConfigDict(allow_inf_nan=True)


class Provenance(Record):
    version: str = __version__
    settings: dict[str, Any] = Field(default_factory=dict)
    """The case or training file, with every default filled in."""
    files: dict[str, str] = Field(default_factory=dict)
    """The SHA-256 of each input file."""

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


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def distinct(*texts: str | None) -> tuple[str, ...]:
    """Warnings, each once, without those that did not apply."""
    return tuple(dict.fromkeys(filter(None, texts)))


class Table(NamedTuple):
    """Rows for people to read. With no `columns`, each row is a label and a value."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]


def fact_tables(facts: Mapping[str, object], title: str = "Acoustics (SI units)") -> list[Table]:
    rows = [(name.replace("_", " "), value) for name, value in facts.items() if value is not None]
    return [Table(title, (), rows)] if rows else []


def cell_text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return ", ".join(map(cell_text, value))
    if value is None or value != value:
        return "-"
    return f"{value:.5g}" if isinstance(value, float) else str(value)


class Result(Record, ABC):
    """A result is returned also when a check fails; `failures` then says which."""

    kind: ClassVar[str]
    """The command. It names the files, and the module of `romflame.report` that draws them."""
    other_files: ClassVar[tuple[str, ...]] = ()
    """The names of what `files` returns."""

    warnings: tuple[str, ...] = ()
    failures: tuple[str, ...] = ()
    provenance: Provenance = Field(default_factory=Provenance, exclude=True, repr=False)
    arrays: dict[str, InstanceOf[Variable]] = Field(default_factory=dict, exclude=True, repr=False)

    @abstractmethod
    def headline(self) -> str:
        """The verdict, in a sentence."""

    @abstractmethod
    def tables(self) -> list[Table]:
        """The figures behind the verdict, the main table first."""

    def files(self) -> dict[str, Content]:
        """What `save` writes besides the result file and the report."""
        return {}

    @classmethod
    def page_name(cls) -> str:
        return f"{cls.kind}.html"

    def __str__(self) -> str:
        return self.headline()

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints. Failed checks are listed among the warnings too."""
        document: dict[str, Any] = json.loads(self.model_dump_json())
        warnings = [*self.failures, *self.warnings]
        return document | {"warnings": warnings, "headline": self.headline()}

    def to_dataframe(self) -> "pd.DataFrame":
        import pandas as pd

        table = self.tables()[0]
        return pd.DataFrame(list(table.rows), columns=list(table.columns) or None)

    def plot(self, figure: str | None = None, ax: "Axes | None" = None) -> "Figure":
        """Draw all figures of the report, or the one named, on `ax` if given."""
        from romflame.report import plot

        return plot(self, figure, ax)

    @classmethod
    def check_folder(cls, folder: str | Path) -> None:
        check_writable(Path(folder), cls._file_names())

    @classmethod
    def _file_names(cls) -> list[str]:
        return [f"{cls.kind}.h5", cls.page_name(), *cls.other_files]

    def input_in_the_way(self, folder: str | Path) -> Path | None:
        """A file that this result was made from, and that saving it in `folder` would replace."""
        inputs = {Path(name).resolve() for name in self.provenance.files}
        targets = (Path(folder, name) for name in self._file_names())
        return next((path for path in targets if path.resolve() in inputs), None)

    def save(self, folder: str | Path, report: bool = True) -> list[Path]:
        """Write the result, and its HTML report, in place of earlier ones in `folder`."""
        if source := self.input_in_the_way(folder):
            raise InputError(f"{source} is an input of this result; save it in another folder")
        documents = {
            "summary": json.loads(self.model_dump_json()),
            "provenance": self.provenance.model_dump(mode="json"),
        }
        store = partial(
            write_store, kind=type(self).__name__, documents=documents, variables=self.arrays
        )
        files = self.files() | {f"{self.kind}.h5": store}
        if report or Path(folder, self.page_name()).exists():
            with interrupts_kept():
                from romflame.report import page

                # An earlier page is never left to describe a result that is gone.
                files[self.page_name()] = page(self, figures=report)
        return write_files(Path(folder), files)


class ModelResult(Result):
    """That of a training, which writes a model file beside its report."""

    other_files: ClassVar[tuple[str, ...]] = ("model.onnx", "report.json")

    @property
    def model(self) -> bytes:
        """The content of model.onnx."""
        return self.arrays["model"].values.tobytes()

    @classmethod
    def page_name(cls) -> str:
        return "report.html"

    def files(self) -> dict[str, Content]:
        return {"model.onnx": self.model, "report.json": json.dumps(self.to_dict(), indent=2)}


def load_result(path: str | Path) -> Any:
    """The result in an HDF5 file that `save` or a command wrote."""
    name, documents, arrays = read_store(Path(path))
    kind = getattr(romflame, name, None)
    if not (isinstance(kind, type) and issubclass(kind, Result)):
        raise InputError(f"{path}: holds a {name}, which this version of romflame does not know")
    return kind(**documents["summary"], provenance=documents["provenance"], arrays=arrays)
