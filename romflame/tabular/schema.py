"""The keys of a training file with a `[table]`."""

from itertools import product
from math import prod
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Field, StrictInt, StrictStr, model_validator

from romflame.io import DataFile
from romflame.settings import InputPath, NonNegative, Settings

MOST_FAMILIES = 1000


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _nested(value: Any) -> Any:
    return value if all(isinstance(item, list | tuple) for item in _listed(value)) else [value]


Keys = Annotated[tuple[StrictStr | StrictInt, ...], BeforeValidator(_listed)]
Count = Annotated[int, Field(ge=1)]


class TableSource(DataFile):
    """Where the measurements are. `std`, `repeats` and `columns` list theirs as `target` does."""

    path: InputPath | None = None  # type: ignore[assignment]
    data: Any = Field(None, exclude=True, repr=False)
    """In place of `path`: a DataFrame, or a dict of arrays."""
    inputs: Annotated[Keys, Field(min_length=1)]
    target: Annotated[Keys, Field(min_length=1)]
    std: Keys = ()
    """The standard deviation of one repeat, where the target is a mean."""
    repeats: Annotated[tuple[StrictStr | Count, ...], BeforeValidator(_listed)] = ()
    """How many repeats each mean is taken from: a number, or a column."""
    columns: Annotated[tuple[Keys, ...], BeforeValidator(_nested)] = ()
    """The columns that hold one repeat each. `target` is then only a name."""
    id: StrictStr | StrictInt | None = None
    """The column that tells which run a row is from, or "columns" if each column is a run."""

    @model_validator(mode="after")
    def _is_one_form(self) -> Self:
        if (self.path is None) == (self.data is None):
            raise ValueError("expected either `path` or, from Python, `data`")
        for key in ("std", "repeats", "columns"):
            found = len(getattr(self, key))
            if found not in (0, len(self.target)) and (key, found) != ("repeats", 1):
                raise ValueError(
                    f"expected `{key}` for each of {len(self.target)} targets, found it for {found}"
                )
        if self.std and not self.repeats:
            raise ValueError(
                "`std` needs `repeats`, the number of repeats behind each mean; "
                "give repeats = 1 if it is the uncertainty of the value itself"
            )
        if self.repeats and (self.columns or self.id is not None):
            raise ValueError(
                "found `repeats`, which describes means, with `columns` or `id`, which describe "
                "raw repeats; expected one form"
            )
        if self.columns and self.id not in (None, "columns"):
            raise ValueError(f'with `columns`, expected id = "columns" or none, found {self.id!r}')
        return self


class Selection(Settings):
    """Any other key is one of `[model]`, with the list of values to try."""

    model_config = ConfigDict(extra="allow")

    region: dict[str, tuple[float, float]] = Field(default_factory=dict)
    """The lowest and highest value of inputs, where narrow intervals matter most."""
    elsewhere: Annotated[NonNegative, Field(le=1)] = 0.1
    """The weight of a point outside the region, where one inside has 1."""

    @model_validator(mode="after")
    def _has_choices(self) -> Self:
        tried = self.model_extra or {}
        for key, values in tried.items():
            if not isinstance(values, list | tuple) or not values:
                raise ValueError(f"expected a list of values to try for {key!r}, found {values!r}")
            if key in ("preset", "resample", "members", "folds", "logarithms"):
                raise ValueError(f"{key!r} is the same for all families; set it in [model]")
        if not tried:
            raise ValueError("expected values to try, such as nodes = [4, 8, 16]")
        if (count := prod(map(len, tried.values()))) > MOST_FAMILIES:
            raise ValueError(f"expected at most {MOST_FAMILIES} families, found {count}")
        return self

    @property
    def choices(self) -> list[dict[str, Any]]:
        tried = self.model_extra or {}
        return [dict(zip(tried, values, strict=True)) for values in product(*tried.values())]


class TableTraining(Settings):
    """A training file for an ensemble on a table."""

    trainer: str = "bootstrap"
    """The name of the trainer."""
    table: TableSource
    """The measurements."""
    model: dict[str, Any] = Field(default_factory=dict)
    """The trainer's keys."""
    selection: Selection | None = None
    """Families of ensembles to choose among."""
