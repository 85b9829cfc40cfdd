"""`response`: the describing function and higher harmonics of any flame model."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from romflame.arrays import Complexes, Progress, Reals
from romflame.case.load import FlameLike, resolve_flame
from romflame.case.schema import CaseLike
from romflame.errors import InputError
from romflame.flame.describing_function import forced_harmonics
from romflame.flame.traits import Traits
from romflame.hooks import Registry
from romflame.io import Variable, csv_text
from romflame.io.output_folder import Content
from romflame.page.tables import Table
from romflame.results.flame_report import FlameReport, outside_band, outside_range
from romflame.results.result import Record, Result, distinct
from romflame.settings import Overrides

if TYPE_CHECKING:
    import pandas as pd

MOST_POINTS = 1_000_000


class ResponsePoint(Record):
    """The answer to u = amplitude × cos(2π frequency t)."""

    frequency: float
    amplitude: float
    gain: float
    phase: float
    """In rad, between -π and π; a lag is negative."""
    harmonics: tuple[float, ...]
    """Amplitudes of q, the fundamental first."""
    harmonic_phases: tuple[float, ...]
    gain_std: float | None = None
    """The spread over an ensemble's members, like `phase_std`."""
    phase_std: float | None = None


class ResponseResult(Result):
    kind: ClassVar[str] = "response"
    figures: ClassVar[str | None] = "romflame.report.response:drawings"
    other_files: ClassVar[tuple[str, ...]] = ("response.csv",)

    points: tuple[ResponsePoint, ...] = Field(repr=False)
    flame: FlameReport

    @property
    def describing_function(self) -> Complexes:
        """q/u at the fundamental: [amplitudes, frequencies]."""
        amplitude = self.arrays["amplitude"].values[:, None]
        return np.asarray(self.arrays["harmonics"].values[..., 0] / amplitude)

    def _columns(self) -> dict[str, Reals]:
        table = self.describing_function
        frequency, amplitude = (self.arrays[name].values for name in ("frequency", "amplitude"))
        return {
            "frequency [Hz]": np.tile(frequency, len(amplitude)),
            "amplitude": np.repeat(amplitude, len(frequency)),
            "gain": abs(table).ravel(),
            "phase [rad]": np.unwrap(np.angle(table)).ravel(),
        }

    def files(self) -> dict[str, Content]:
        return {"response.csv": csv_text(self._columns())}

    def to_dataframe(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame([point.model_dump(exclude_none=True) for point in self.points])

    def headline(self) -> str:
        top = max(self.points, key=lambda point: point.gain)
        where = f"at {top.frequency:.5g} Hz and amplitude {top.amplitude:.4g}"
        if len(self.points) == 1:
            return f"Gain {top.gain:.5g} and phase {top.phase:.5g} rad {where}."
        return f"{len(self.points)} points; the gain is highest, {top.gain:.4g}, {where}."

    def tables(self) -> list[Table]:
        higher = [f"q at {k + 1}f" for k in range(1, min(len(self.points[0].harmonics), 3))]
        columns = ["frequency (Hz)", "amplitude", "gain", "phase (rad)", *higher]
        rows = [(p.frequency, p.amplitude, p.gain, p.phase, *p.harmonics[1:3]) for p in self.points]
        return [Table("Describing function", columns, rows), self.flame.table(self.flame.model)]


def default_frequencies(traits: Traits, count: int = 50) -> Reals:
    top = min(traits.band or 1000.0, max(1000.0, 20 / max(traits.memory, 1e-3)))
    return np.linspace(max(traits.lowest_frequency, top / count), top, count)


def default_amplitudes(traits: Traits) -> Reals:
    if traits.linear:
        return np.array([0.1])
    low, high = traits.amplitude_range or (0.0, 1.0)
    return np.unique(np.linspace(max(low, high / 20), high, 4))


def _positive(name: str, values: ArrayLike) -> Reals:
    array = np.asarray(values, float).ravel()
    wrong = array[~(np.isfinite(array) & (array > 0))]
    if len(wrong) or not len(array):
        raise InputError(f"{name}: expected numbers above 0, found {wrong[:3].tolist() or 'none'}")
    return array


def response(
    case: CaseLike | FlameLike,
    frequency: ArrayLike | None = None,
    amplitude: ArrayLike | None = None,
    flame: str | None = None,
    overrides: Overrides | None = None,
    *,
    harmonics: int = 5,
    progress: Progress | None = None,
    registry: Registry | None = None,
) -> ResponseResult:
    """Force a flame at each frequency (Hz) and peak amplitude; by default, over its whole range.

    `case` may also be a model file, a table with a `type`, or a flame object.
    """
    model, name, provenance = resolve_flame(case, flame, overrides, registry)
    traits = model.traits
    f = _positive("frequency", default_frequencies(traits) if frequency is None else frequency)
    a = _positive("amplitude", default_amplitudes(traits) if amplitude is None else amplitude)
    if f.size * a.size > MOST_POINTS or not 1 <= harmonics <= 32:
        raise InputError(
            f"expected at most {MOST_POINTS:,} points and 1 to 32 harmonics, "
            f"found {f.size * a.size:,} and {harmonics}"
        )
    members, done = model.members, list[Complexes]()
    for member in members:
        done.append(forced_harmonics(member, f, a, harmonics, _share(progress, done, members)))
    q, each = np.mean(done, axis=0), np.array(done)[..., 0] / a[:, None]
    columns: dict[str, Any] = {
        "frequency": np.tile(f, (len(a), 1)),
        "amplitude": np.repeat(a[:, None], len(f), axis=1),
        "gain": abs(q[..., 0]) / a[:, None],
        "phase": np.angle(q[..., 0]),
        "harmonics": abs(q),
        "harmonic_phases": np.angle(q),
    }
    arrays = {
        "frequency": Variable(f, ("frequency",), "Hz"),
        "amplitude": Variable(a, ("amplitude",)),
        "harmonic": Variable(np.arange(1, harmonics + 1), ("harmonic",)),
        "harmonics": Variable(q, ("amplitude", "frequency", "harmonic")),
        "gain": Variable(columns["gain"], ("amplitude", "frequency")),
        "phase": Variable(np.unwrap(columns["phase"]), ("amplitude", "frequency"), "rad"),
    }
    if len(members) > 1:
        columns["gain_std"] = abs(each).std(axis=0, ddof=1)
        columns["phase_std"] = np.angle(each * q[..., 0].conj()).std(axis=0, ddof=1)
        arrays["members"] = Variable(each, ("member", "amplitude", "frequency"))
    flat = [values.reshape(f.size * a.size, *values.shape[2:]) for values in columns.values()]
    rows = zip(*(values.tolist() for values in flat), strict=True)
    cautions = [outside_band(name, traits, value) for value in (f.min(), f.max())]
    cautions += [outside_range(name, traits, value) for value in (a.min(), a.max())]
    return ResponseResult(
        points=tuple(ResponsePoint(**dict(zip(columns, row, strict=True))) for row in rows),
        flame=FlameReport.of(name, traits, members[0].kernel(traits.dt or 1 / (32 * f.max()))),
        warnings=distinct(*traits.warnings, *cautions),
        provenance=provenance,
        arrays=arrays,
    )


def _share(
    progress: Progress | None, done: Sequence[Any], all_of: Sequence[Any]
) -> Progress | None:
    """The progress of the whole ensemble, from that of its next member."""
    finished = len(done)
    return progress and (lambda part, whole: progress(finished + part / whole, len(all_of)))
