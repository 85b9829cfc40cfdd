"""What the report of a training says about one target."""

from typing import Self

import numpy as np

from romflame.arrays import Reals
from romflame.io import Variable
from romflame.results.result import Record
from romflame.tabular.bootstrap import Noise
from romflame.tabular.columns import Column
from romflame.tabular.cross_validation import IntervalCoverage
from romflame.tabular.family import Family
from romflame.tabular.measurements import Measurements
from romflame.tabular.selection import Ranked


class BySet(Record):
    """A score of a model of a table."""

    train: float | None = None
    """With all points fitted."""
    validation: float | None = None
    """With each point held out in cross-validation."""
    test: None = None
    """A table has no test set."""
    reference: None = None
    """A table has no reference set."""


class SpreadBySource(Record):
    """The members' standard deviation, as a root mean square over the points, and its parts."""

    total: float
    """All of it."""
    measurement: float
    """The part from the noise of the measurements."""
    training: float
    """The part from initialisation and under-training."""


class TargetScores(Record):
    """How well the ensemble fits one target."""

    target: Column
    """Its name, unit and range."""
    points: int
    """How many distinct points have a value of it."""
    losses: BySet
    """Mean squared errors of the ensemble's mean against the points' means."""
    r2: BySet
    """One less those errors over the variance of the points' means."""
    scatter: float
    """The standard deviation of one repeat, as a root mean square over the points."""
    spread: SpreadBySource
    """The members' standard deviation, and its parts."""
    coverage: IntervalCoverage
    """How often the intervals held in cross-validation."""
    factor: float
    """What calibration multiplies the spread by."""
    shared_noise: float | None
    """The part of the means' variance that neighbours have in common, where it was inferred."""
    families: tuple[Ranked, ...]
    """The one that was kept comes first."""

    @classmethod
    def of(cls, data: Measurements, noise: Noise, best: Family, ranks: list[Ranked]) -> Self:
        train, validation = (
            float(np.mean((data.mean - mean) ** 2)) for mean in (best.mean, best.held_out)
        )
        return cls(
            target=data.target,
            points=len(data.mean),
            losses=BySet(train=train, validation=validation),
            r2=BySet(
                train=1 - train / data.mean.var(), validation=1 - validation / data.mean.var()
            ),
            scatter=_root_mean(noise.variance),
            spread=SpreadBySource(
                total=_root_mean(best.measurement + best.training),
                measurement=_root_mean(best.measurement),
                training=_root_mean(best.training),
            ),
            coverage=best.coverage,
            factor=best.calibration.factor,
            shared_noise=best.shared,
            families=tuple(ranks),
        )


def _root_mean(variance: Reals) -> float:
    return float(np.sqrt(variance.mean()))


def point_arrays(data: Measurements, noise: Noise, best: Family, index: int) -> dict[str, Variable]:
    """Each name ends in the position of its target."""
    along, unit = f"point_{index}", data.target.unit or "1"
    values = {
        "measured": data.mean,
        "standard_error": np.sqrt(noise.variance / data.count),
        "fitted": best.mean,
        "held_out": best.held_out,
        "std_measurement": np.sqrt(best.measurement),
        "std_training": np.sqrt(best.training),
    }
    arrays = {f"{name}_{index}": Variable(each, (along,), unit) for name, each in values.items()}
    return arrays | {f"inputs_{index}": Variable(data.inputs, (along, "input"))}
