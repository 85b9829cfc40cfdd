"""What every command returns: figures for JSON, arrays for HDF5, and words for people."""

import json
import pkgutil
from abc import ABC, abstractmethod
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field, InstanceOf

import romflame
from romflame.errors import InputError
from romflame.io.output_folder import Content, check_writable, interrupts_kept, write_files
from romflame.io.result_file import Variable, read_store, write_store
from romflame.page.drawing import Drawing, plot
from romflame.page.tables import Table
from romflame.provenance import Provenance
from romflame.settings import Settings

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Record(Settings):
    """A part of a result. NaN and infinity are allowed, and become null in JSON."""

    model_config = ConfigDict(allow_inf_nan=True)

    if not TYPE_CHECKING:  # no user types these by hand, so they need no search for booleans
        __init__ = BaseModel.__init__


def distinct(*texts: str | None) -> tuple[str, ...]:
    """Warnings, each once, without those that did not apply."""
    return tuple(dict.fromkeys(filter(None, texts)))


class Result(Record, ABC):
    """A result is returned also when a check fails; `failures` then says which."""

    kind: ClassVar[str]
    """The command. It names the files."""
    figures: ClassVar[str | None] = None
    """As "module:function", what gives the result's `Drawing`s. It is imported on first use."""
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

    def drawings(self) -> dict[str, Drawing]:
        """The figures of the report, by name."""
        return dict(pkgutil.resolve_name(self.figures)(self)) if self.figures else {}

    def plot(self, figure: str | None = None, ax: "Axes | None" = None) -> "Figure":
        """Draw all figures of the report, or the one named, on `ax` if given."""
        return plot(self.drawings(), figure, ax)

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
            write_store, kind=_stored_name(type(self)), documents=documents, variables=self.arrays
        )
        files = self.files() | {f"{self.kind}.h5": store}
        if report or Path(folder, self.page_name()).exists():
            with interrupts_kept():
                from romflame.page.html import page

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
    """The result in an HDF5 file that `save` or a command wrote.

    The class of another package's result must have been imported: a file never chooses what is.
    """
    name, documents, arrays = read_store(Path(path))
    kind = getattr(romflame, name, None) or _subclasses(Result).get(name)
    if not (isinstance(kind, type) and issubclass(kind, Result)):
        raise InputError(
            f"{path}: holds a {name}, which is not known; upgrade romflame, or import the package "
            "that defines it"
        )
    try:
        return kind(**documents["summary"], provenance=documents["provenance"], arrays=arrays)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: is damaged, and holds no whole {name}: {error!s:.300}") from None


def _subclasses(kind: type) -> dict[str, type]:
    children: list[type] = kind.__subclasses__()
    return {
        name: each
        for child in children
        for name, each in {**_subclasses(child), _stored_name(child): child}.items()
    }


def _stored_name(kind: type) -> str:
    """Other packages' classes go by their full name, which cannot be one of romflame's."""
    own = kind.__module__.partition(".")[0] == "romflame"
    return kind.__name__ if own else f"{kind.__module__}.{kind.__qualname__}"
