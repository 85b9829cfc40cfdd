"""`response`: the describing function and higher harmonics of any flame model."""

from collections.abc import Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from romflame.arrays import Complexes, Progress, Reals
from romflame.case.load import FlameLike, resolve_flame
from romflame.case.schema import CaseLike
from romflame.errors import InputError
from romflame.flame.describing_function import forced_harmonics
from romflame.flame.ensemble import MeanFlame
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
FAINT = 1e-6
"""A harmonic below this share of the strongest fundamental is rounding noise."""
_FREQUENCIES, _AMPLITUDES = (1e-3, 1e6), (1e-12, 1e6)


class ResponsePoint(Record):
    """The answer to u = amplitude × cos(2π frequency t)."""

    frequency: float
    """In Hz."""
    amplitude: float
    """The peak of u."""
    gain: float
    """The amplitude of q's fundamental over that of u."""
    phase: float
    """In rad, between -π and π; a lag is negative."""
    harmonics: tuple[float, ...]
    """Amplitudes of q, the fundamental first."""
    harmonic_phases: tuple[float, ...]
    """Their phases, in rad."""
    gain_std: float | None = None
    """The standard deviation of the gain over an ensemble's members."""
    phase_std: float | None = None
    """That of the phase, in rad."""


class ResponseResult(Result):
    """What `response` found: a flame's gain, phase and harmonics over frequency and amplitude."""

    kind: ClassVar[str] = "response"
    figures: ClassVar[str | None] = "romflame.report.response:drawings"
    other_files: ClassVar[tuple[str, ...]] = ("response.csv",)

    points: tuple[ResponsePoint, ...] = Field(repr=False)
    """Every frequency at the first amplitude, then at the second, and so on."""
    flame: FlameReport
    """The flame model, and where it can be trusted."""

    @property
    def describing_function(self) -> Complexes:
        """q/u at the fundamental: [amplitudes, frequencies]."""
        amplitude = self.arrays["amplitude"].values[:, None]
        return np.asarray(self.arrays["harmonics"].values[..., 0] / amplitude)

    def _columns(self) -> dict[str, Reals]:
        table = self.describing_function
        frequency, amplitude = (self.arrays[name].values for name in ("frequency", "amplitude"))
        columns = {
            "frequency [Hz]": np.tile(frequency, len(amplitude)),
            "amplitude": np.repeat(amplitude, len(frequency)),
            "gain": abs(table).ravel(),
            "phase [rad]": np.unwrap(np.angle(table)).ravel(),
        }
        gains = self.arrays["harmonics"].values / amplitude[:, None, None]
        if abs(gains[..., 1:]).max(initial=0) > FAINT * abs(table).max():
            for order, gain in enumerate(np.moveaxis(gains[..., 1:], -1, 0), 2):
                columns[f"harmonic {order} gain"] = abs(gain).ravel()
                columns[f"harmonic {order} phase [rad]"] = np.unwrap(np.angle(gain)).ravel()
        return columns

    def files(self) -> dict[str, Content]:
        return {"response.csv": csv_text(self._columns())}

    def to_dataframe(self) -> "pd.DataFrame":
        """Return the points as a pandas table, with a row for each."""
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


def _between(name: str, values: ArrayLike, limits: tuple[float, float], unit: str = "") -> Reals:
    array = np.asarray(values, object).ravel()
    if odd := [each for each in array if isinstance(each, bool) or not isinstance(each, Real)]:
        raise InputError(f"{name}: expected numbers, found {odd[0]!r}")
    array = array.astype(float)
    wrong = array[~((array >= limits[0]) & (array <= limits[1]))]
    if len(wrong) or not len(array):
        raise InputError(
            f"{name}: expected numbers above 0, from {limits[0]:g} to {limits[1]:g}{unit}, found "
            f"{wrong[:3].tolist() or 'none'}"
        )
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
    """Force a flame with sines, and find its describing function (FDF) and higher harmonics.

    For u = A cos(2π f t), the settled answer is q = Re Σₖ qₖ exp(2πi k f t). The describing
    function is q₁/A, which tends to the flame transfer function (FTF) as A goes to 0.

    Parameters
    ----------
    case
        A case, a model file, a table with a `type`, or a flame object.
    frequency
        The frequencies f, in Hz. By default 50 over the flame's band.
    amplitude
        The peak amplitudes A of u = u'/ū. By default four over the flame's range.
    flame
        The name of a flame of the case. By default it is the first one in use.
    overrides
        New values by dotted key.
    harmonics
        How many harmonics to give, the fundamental included: 1 to 32.
    progress
        A function that is called with the work done and the whole work.
    registry
        The plugins that offer flame types. By default, those that are installed.

    Returns
    -------
    ResponseResult
        A point for each pair of a frequency and an amplitude.
    """
    model, name, provenance = resolve_flame(case, flame, overrides, registry)
    traits = model.traits
    f = default_frequencies(traits) if frequency is None else frequency
    a = default_amplitudes(traits) if amplitude is None else amplitude
    f, a = _between("frequency", f, _FREQUENCIES, " Hz"), _between("amplitude", a, _AMPLITUDES)
    if f.size * a.size > MOST_POINTS or not 1 <= harmonics <= 32:
        raise InputError(
            f"expected at most {MOST_POINTS:,} points and 1 to 32 harmonics, "
            f"found {f.size * a.size:,} and {harmonics}"
        )
    members, done = model.members, list[Complexes]()
    for member in members:
        done.append(forced_harmonics(member, f, a, harmonics, _share(progress, done, members)))
    weights = model.weights if isinstance(model, MeanFlame) else None
    q, each = np.average(done, 0, weights), np.array(done)[..., 0] / a[:, None]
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
    return ResponseResult(
        points=tuple(ResponsePoint(**dict(zip(columns, row, strict=True))) for row in rows),
        flame=FlameReport.of(
            name, traits, members[0].kernel(traits.dt or 1 / (32 * (traits.band or 1000)))
        ),
        warnings=distinct(*traits.warnings, *_beyond_the_evidence(name, traits, f, a)),
        provenance=provenance,
        arrays=arrays,
    )


def _beyond_the_evidence(name: str, traits: Traits, f: Reals, a: Reals) -> list[str | None]:
    """The first and the last frequency outside the coverage, and such an amplitude at each end."""
    frequencies = f.tolist()
    outside = [each for each in frequencies if not traits.coverage.amplitudes_at(each)]
    found = [outside_band(name, traits, edge(outside)) for edge in (min, max) if outside]
    for amplitude in a.min(), a.max():
        texts = (outside_range(name, traits, amplitude, each) for each in frequencies)
        found.append(next(filter(None, texts), None))
    return found


def _share(
    progress: Progress | None, done: Sequence[Any], all_of: Sequence[Any]
) -> Progress | None:
    """The progress of the whole ensemble, from that of its next member."""
    finished = len(done)
    return progress and (lambda part, whole: progress(finished + part / whole, len(all_of)))
