"""The keys of a training file with `[[records]]`, as typed objects."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Protocol, Self, TypeGuard, get_args, runtime_checkable

import numpy as np
from pydantic import (
    BeforeValidator,
    Field,
    InstanceOf,
    PlainSerializer,
    StrictInt,
    StrictStr,
    model_validator,
)

from romflame.errors import InputError, located
from romflame.io import Channel, DataFile
from romflame.settings import (
    InputPath,
    NonNegative,
    Overrides,
    Settings,
    overridden,
    read_toml,
    validated,
)

SetName = Literal["train", "validation", "test", "reference"]
SETS: tuple[SetName, ...] = get_args(SetName)

Share = Annotated[float, Field(ge=0, le=1)]


def _as_array(value: Any) -> Any:
    """Lists and a DataFrame's columns become arrays; a name or a table stays as it is."""
    if isinstance(value, str | int | Mapping | Settings) or value is None:
        return value
    try:
        return np.asarray(value, float).squeeze()
    except (TypeError, ValueError):
        raise ValueError("expected a column, a table of keys, or numbers") from None


Array = Annotated[InstanceOf[np.ndarray], PlainSerializer(lambda array: f"{array.size} values")]


class SignalKeys(Channel):
    """The keys of one signal. Those left out are the record's."""

    path: InputPath | None = None  # type: ignore[assignment]


Signal = Annotated[StrictStr | StrictInt | SignalKeys | Array, BeforeValidator(_as_array)]


class RowFile(DataFile):
    column: StrictStr | StrictInt = 0


def _as_rows(value: Any) -> Any:
    return {"path": value} if isinstance(value, str | Path) else _as_array(value)


class RecordKeys(DataFile):
    """One unbroken stretch of u and q, from one file or two, or from arrays."""

    path: InputPath | None = None  # type: ignore[assignment]
    u: Signal = "u"
    q: Signal = "q"
    time: Annotated[StrictStr | StrictInt | Array | None, BeforeValidator(_as_array)] = None
    dt: Annotated[float, Field(gt=0)] | None = None
    name: str | None = None
    skip: NonNegative = 0.0
    """Seconds to drop, counted from the first instant that has both u and q."""
    normalised: bool | None = None
    """Whether the signals are u'/ū and Q'/Q̄ already. By default, if u has no mean."""
    mean_u: float | None = None
    mean_q: float | None = None
    """The unforced values of raw signals; by default their means over the training part, or over
    its weakly forced stretches."""
    set: SetName | None = None
    """The one set that the whole record goes to, in place of being split."""
    rows: dict[SetName, Annotated[RowFile | Array, BeforeValidator(_as_rows)]] | None = None
    """A split made elsewhere: for each set, the rows of u at which its windows end."""
    row_offset: int = 0
    """Added to `rows`, so that they count from 0."""

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if self.set and self.rows:
            raise ValueError("expected one of `set` and `rows`, found both")
        if self.normalised and (self.mean_u, self.mean_q) != (None, None):
            raise ValueError("`mean_u` and `mean_q` are for raw signals, found normalised = true")
        if 0 in (self.mean_u, self.mean_q):
            raise ValueError("expected `mean_u` and `mean_q` other than 0")
        return self


class Split(Settings):
    """The shares of each record, in the order of time."""

    policy: Literal["blocks", "shuffled"] = "blocks"
    """"shuffled" deals the windows before the reference set out at random. It leaks."""
    train: Annotated[Share, Field(gt=0)] = 0.56
    """The share that everything is fitted to."""
    validation: Annotated[Share, Field(gt=0)] = 0.14
    """The share that says when to stop fitting."""
    test: Annotated[Share, Field(gt=0)] = 0.15
    """The share that the report scores."""
    reference: Share = 0.15
    """A second such share, which is never shuffled, as the yardstick of the leakage check."""
    seed: Annotated[int, Field(ge=0)] = 0
    """Of the shuffling, and of the dealing of short records to sets."""

    @property
    def shares(self) -> tuple[float, ...]:
        return self.train, self.validation, self.test, self.reference

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if abs(sum(self.shares) - 1) > 1e-6:
            found = " + ".join(f"{share:g}" for share in self.shares)
            raise ValueError(
                f"expected train, validation, test and reference to add up to 1, found {found}"
            )
        return self


class Comparison(Settings):
    """What the model's describing function is held against."""

    flame: Any = None
    """A table like `[flames.NAME]`, such as a measured describing function, or a flame object."""
    records: tuple[RecordKeys, ...] = ()
    """Records that are each forced by one sine."""


class Training(Settings):
    """A training file for a flame model."""

    trainer: str = "mlp"
    """The name of the trainer."""
    model: dict[str, Any] = Field(default_factory=dict)
    """The trainer's keys."""
    split: Split = Split()
    """How the records are cut into sets."""
    records: tuple[RecordKeys, ...]
    """The records of u and q."""
    compare: Comparison = Comparison()
    """A reference for the model's describing function."""

    @model_validator(mode="after")
    def _has_records(self) -> Self:
        if not self.records:
            raise ValueError("records: expected at least one, found none")
        return self


@runtime_checkable
class RecordSource(Protocol):
    """What holds records of its own, as the result of `force` does."""

    def record_tables(self) -> list[dict[str, Any]]:
        """The keys of each record, as in a training file."""


TrainingLike = str | Path | Mapping[str, Any] | list[Any] | tuple[Any, ...] | RecordSource
"""A training file, a dict of its keys, a list of records, one data file, or what `force` gave."""


def training_table(
    source: TrainingLike, overrides: Overrides | None = None, more: Sequence[Any] = ()
) -> tuple[dict[str, Any], Path | None]:
    """The keys with their overrides, and the training file if there is one."""
    path, table = None, source
    if _is_training_file(source):
        path, table = Path(source).absolute(), _read_training_file(Path(source))
    elif not isinstance(source, Mapping):
        table = {"records": list(source) if isinstance(source, list | tuple) else [source]}
    assert isinstance(table, Mapping)
    table = dict(table)
    if "records" in table:
        table["records"] = _record_tables(table["records"])
    if more:
        if not isinstance(table.get("records"), list):
            raise InputError("further records were given, but the training has no [[records]]")
        # Unlike the file's own paths, these start in the working directory.
        added = validated(Training, {"records": _record_tables(more)}, Path.cwd())
        table["records"] += added.records
    if isinstance(compare := table.get("compare"), Mapping) and "records" in compare:
        table["compare"] = {**compare, "records": _record_tables(compare["records"])}
    return overridden(table, overrides), path


def _is_training_file(source: object) -> TypeGuard[str | Path]:
    return isinstance(source, str | Path) and Path(source).suffix.lower() == ".toml"


def _read_training_file(path: Path) -> dict[str, Any]:
    table = read_toml(path)
    if table.keys() & {"elements", "acoustics"}:
        raise InputError(f"{path}: expected a training file, found a case file")
    return table


def _records_in(path: Path) -> list[RecordKeys]:
    """The records of a training file, whose paths start in its own folder."""
    table = {"records": _read_training_file(path).get("records", [])}
    with located(path):
        return list(validated(Training, table, path.absolute().parent).records)


def _record_tables(records: Any) -> Any:
    if _is_training_file(records):
        return _records_in(Path(records))
    if isinstance(records, str | Path):
        return [{"path": records}]
    if isinstance(records, list | tuple):
        return [table for record in records for table in _record_tables(record)]
    return records.record_tables() if isinstance(records, RecordSource) else [records]
