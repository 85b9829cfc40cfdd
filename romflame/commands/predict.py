"""`predict`: a table model's mean and intervals at the rows of another table."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import Field

from romflame.arrays import Reals
from romflame.errors import InputError, located
from romflame.hooks import Registry
from romflame.io import Dataset, Variable, csv_text
from romflame.io.output_folder import Content
from romflame.page.tables import Table
from romflame.provenance import Provenance, file_hashes
from romflame.results.result import Record, Result
from romflame.tabular.columns import Column, column_named, numbers, open_table
from romflame.tabular.model import Estimate, TableModel

if TYPE_CHECKING:
    import pandas as pd

    from romflame.tabular.result import TableTrainResult

_LARGEST = 1e30


class Prediction(Record):
    """One target, with a value for each row."""

    target: Column
    """Its name, unit and measured range."""
    mean: tuple[float, ...] = Field(repr=False)
    """The mean of the members."""
    std: tuple[float, ...] = Field(repr=False)
    """The members' standard deviation, before any calibration."""
    lower: tuple[float, ...] = Field(repr=False)
    """The lower end of the interval for the true mean."""
    upper: tuple[float, ...] = Field(repr=False)
    """The upper end."""
    observation_lower: tuple[float, ...] = Field(repr=False)
    """The lower end of the interval for one new repeat."""
    observation_upper: tuple[float, ...] = Field(repr=False)
    """The upper end."""
    outside: tuple[bool, ...] = Field(repr=False)
    """Whether an input lies beyond the range over which this target was measured."""


class PredictResult(Result, Prediction):
    """The target that was asked for, or else the first, with the rest in `others`."""

    kind: ClassVar[str] = "predict"
    figures: ClassVar[str | None] = "romflame.report.predict:drawings"
    other_files: ClassVar[tuple[str, ...]] = ("predict.csv",)

    interval: str
    """What the intervals mean, in words."""
    inputs: tuple[Column, ...]
    """The input columns. Their values are the array `inputs`."""
    others: tuple[Prediction, ...] = ()
    """The remaining targets."""

    @property
    def predictions(self) -> tuple[Prediction, ...]:
        """Every target, this one first."""
        return (self, *self.others)

    def _columns(self) -> dict[str, Any]:
        queries = self.arrays["inputs"].values.T
        columns = {column.label(): x for column, x in zip(self.inputs, queries, strict=True)}
        for each in self.predictions:
            for key in Estimate._fields:
                unitless = f"{each.target.bare} {key}"
                name = unitless if key == "outside" else each.target.label(key.replace("_", " "))
                columns[name] = getattr(each, key)
        return columns

    def files(self) -> dict[str, Content]:
        return {"predict.csv": csv_text(self._columns())}

    def to_dataframe(self) -> "pd.DataFrame":
        """The inputs, and the mean and intervals of every target, as columns."""
        import pandas as pd

        return pd.DataFrame(self._columns())

    def headline(self) -> str:
        name, unit = self.target.bare, f" {self.target.unit}" if self.target.unit else ""
        half = (np.mean(self.upper) - np.mean(self.lower)) / 2
        if len(self.mean) == 1:
            return f"{name} is {self.mean[0]:.5g} ± {half:.2g}{unit} ({self.interval})."
        return (
            f"{name} at {len(self.mean)} rows, from {min(self.mean):.4g} to {max(self.mean):.4g}"
            f"{unit}; on average ± {half:.2g}{unit} ({self.interval})."
        )

    def tables(self) -> list[Table]:
        names = [column.label() for column in self.inputs]
        names += ["mean", "std", "lower", "upper", "new: lower", "new: upper", "outside"]
        queries = self.arrays["inputs"].values.T.tolist()
        return [
            Table(
                f"{each.target.label()}: {self.interval} for the mean, and for a new observation",
                names,
                list(zip(*queries, *(getattr(each, key) for key in Estimate._fields), strict=True)),
            )
            for each in self.predictions
        ]


def predict(
    model: "str | Path | TableTrainResult",
    table: Any,
    target: str | None = None,
    *,
    registry: Registry | None = None,
) -> PredictResult:
    """Predict a mean and its intervals at each row of a table, with an ensemble from `train`.

    Parameters
    ----------
    model
        A model file, or the result of training on a table.
    table
        A file, a DataFrame, or a dict of arrays or numbers. Inputs are found by name, and
        converted to the units of the training table.
    target
        The one target to predict. By default all of them.
    registry
        The plugins to use, by default those that are installed.

    Returns
    -------
    PredictResult
    """
    path = Path(model) if isinstance(model, str | Path) else None
    with located(path):
        loaded = TableModel.load(_content(model))
        chosen = list(range(len(loaded.targets)))
        if target is not None:
            chosen = [column_named([each.target for each in loaded.targets], target, "target")]
    dataset, columns = open_table(table, registry=registry), loaded.targets[chosen[0]].columns
    inputs = _queries(dataset, columns)
    predictions, warnings = list[dict[str, Any]](), list(loaded.info.warnings)
    arrays = {"inputs": Variable(inputs, ("row", "input"))}
    for at, estimate in zip(chosen, loaded.estimates(inputs, chosen), strict=True):
        column, values = loaded.targets[at].target, estimate._asdict()
        predictions.append({"target": column} | {key: v.tolist() for key, v in values.items()})
        warnings += _outside(column, loaded.targets[at].columns, inputs)
    files = [*([path] if path else []), *(() if hasattr(table, "keys") else dataset.files)]
    return PredictResult(
        **predictions[0],
        others=tuple(Prediction(**each) for each in predictions[1:]),
        interval=loaded.targets[0].calibration.interval,
        inputs=columns,
        warnings=tuple(warnings),
        provenance=Provenance(files=file_hashes(files)),
        arrays=arrays,
    )


def _content(model: Any) -> bytes:
    if isinstance(model, str | Path):
        try:
            return Path(model).read_bytes()
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}") from None
    if getattr(model, "kind", None) != "train_table":
        raise InputError(
            "expected a model file or the result of training on a table, "
            f"found a {type(model).__name__}"
        )
    return bytes(model.model)


def _queries(dataset: Dataset, columns: tuple[Column, ...]) -> Reals:
    # By the bare name too, so that "time [s]" will do for "time [ms]".
    keys = [dataset.find(column.name) or dataset.name(column.bare) for column in columns]
    if len(set(keys)) < len(keys):
        raise dataset.refusal(f"expected a column for each of {[c.name for c in columns]}")
    pairs = zip(keys, columns, strict=True)
    inputs = np.stack([numbers(dataset, key, c.unit, like=keys[0]) for key, c in pairs], axis=1)
    if not len(inputs):
        raise dataset.refusal("found no rows, expected one for each prediction")
    for row, column in np.argwhere(abs(inputs) > _LARGEST)[:1].tolist():
        raise InputError(
            f"{dataset.place(keys[column], row)}: found {inputs[row, column]:g}, "
            f"expected at most {_LARGEST:g} in size"
        )
    return inputs


def _outside(target: Column, columns: tuple[Column, ...], inputs: Reals) -> list[str]:
    return [
        f"In {rows} of {len(values)} rows, {column.label()} is outside the range over which "
        f"{target.bare} was measured, {column.low:g} to {column.high:g}. The intervals do not "
        "hold there."
        for column, values in zip(columns, inputs.T, strict=True)
        if (rows := column.outside(values).sum())
    ]
