"""`cycles`: limit cycles found directly by harmonic balance, stable and unstable ones."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from romflame.arrays import Complexes, Reals
from romflame.case.combustor import Combustor, FlameChoice, load_combustor
from romflame.case.schema import CaseLike
from romflame.commands.modes import Mode, trusted_frequency
from romflame.errors import InputError, located
from romflame.flame.interface import FlameModel
from romflame.freqdomain.cycle_search import CycleSearch, Found
from romflame.freqdomain.first_guesses import SMALLEST
from romflame.freqdomain.harmonic_balance import Orbit, Periodic, acoustic_rates
from romflame.freqdomain.linear_stability import LinearStability
from romflame.hooks import Registry
from romflame.io.result_file import Variable
from romflame.page.tables import Table, fact_tables
from romflame.results.flame_report import (
    left_open_by_a_table,
    operating_point,
    outside_band,
    outside_range,
)
from romflame.results.oscillation import named_harmonics, signal_units
from romflame.results.result import Record, Result, distinct
from romflame.settings import Overrides

STABILITY_TEST = (
    "A cycle is stable if nothing grows on top of it: no Floquet exponent is positive, and a slow "
    "growth rate falls as the amplitude rises."
)


class Estimate(Record):
    frequency: float
    amplitude: float


class Cycle(Estimate):
    stable: bool
    slope: float
    """The change of its growth rate, in 1/s, with the logarithm of its amplitude."""
    growing_modes: tuple[Mode, ...]
    harmonics: dict[str, tuple[float, ...]]
    in_range: bool
    """Whether it lies within the band and the amplitude range of every flame model."""
    describing_function: Estimate | None = None
    """The same cycle with one harmonic: the classical prediction."""
    feedback: float | None = None
    """The relative change of amplitude that the feedback of harmonics makes."""
    table: Estimate | None = None
    """The classical prediction from a flame's raw table, before it was made causal."""


class CyclesResult(Result):
    kind: ClassVar[str] = "cycles"
    figures: ClassVar[str | None] = "romflame.report.cycles:drawings"

    cycles: tuple[Cycle, ...]
    """The stable ones first, each group by falling amplitude."""
    linearly_stable: bool
    max_frequency: float
    max_amplitude: float
    undetermined: tuple[str, ...] = ()
    """What the answer hangs on that the inputs do not say, each with what would settle it."""
    stability_test: str = STABILITY_TEST
    facts: dict[str, Any] = Field(default_factory=dict)

    @property
    def state(self) -> str:
        """As for a run; "bistable" is a stable rest beside a stable cycle."""
        if self.undetermined:
            return "undetermined"
        if any(cycle.stable for cycle in self.cycles):
            return "bistable" if self.linearly_stable else "limit_cycle"
        return "stable" if self.linearly_stable else "growing"

    @property
    def threshold(self) -> float | None:
        """The amplitude that triggers an oscillation, if rest is stable but not the only state."""
        repelling = (cycle.amplitude for cycle in self.cycles if cycle.slope > 0)
        return min(repelling, default=None) if self.linearly_stable else None

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"state": self.state, "in_range": not self.failures}

    def headline(self) -> str:
        rest = "Rest is stable" if self.linearly_stable else "Rest is unstable"
        if self.threshold:
            rest += f" up to an amplitude of {self.threshold:.4g}"
        stable = [
            f"{cycle.frequency:.5g} Hz, amplitude {cycle.amplitude:.4g}"
            for cycle in self.cycles
            if cycle.stable
        ]
        found = f"Stable limit cycle at {'; and at '.join(stable)}."
        if not stable:
            found = f"No stable limit cycle up to an amplitude of {self.max_amplitude:g}."
        return " ".join(
            ["Undetermined." if self.undetermined else f"{rest}.", found, *self.failures]
        )

    def tables(self) -> list[Table]:
        def pair(estimate: Estimate | None) -> tuple[float | None, float | None]:
            return (estimate.frequency, estimate.amplitude) if estimate else (None, None)

        found = [
            (*pair(c), c.stable, c.slope, [mode.frequency for mode in c.growing_modes] or None)
            for c in self.cycles
        ]
        simpler = [(*pair(c.describing_function), c.feedback, *pair(c.table)) for c in self.cycles]
        columns = ("frequency (Hz)", "amplitude", "stable", "slope (1/s)", "modes that grow (Hz)")
        names = (
            "frequency (Hz)",
            "amplitude",
            "change by feedback",
            "table (Hz)",
            "table amplitude",
        )
        if not any(cycle.table for cycle in self.cycles):
            names, simpler = names[:3], [row[:3] for row in simpler]  # type: ignore[assignment, misc]
        return [
            Table("Limit cycles", columns, found),
            Table("The same with one harmonic: the describing function", names, simpler),
            *fact_tables(self.facts),
        ]


def cycles(
    case: CaseLike | Combustor,
    flame: FlameChoice = None,
    overrides: Overrides | None = None,
    *,
    harmonics: int | None = None,
    max_frequency: float | None = None,
    max_amplitude: float = 5.0,
    registry: Registry | None = None,
) -> CyclesResult:
    """Every limit cycle with a fundamental up to `max_frequency` and an amplitude of u up to
    `max_amplitude`. By default, all `harmonics` that matter feed back, up to 40."""
    combustor = load_combustor(case, flame, overrides, registry)
    top = trusted_frequency(combustor) if max_frequency is None else max_frequency
    if not (0 < top < np.inf and 10 * SMALLEST <= max_amplitude <= 100):
        raise InputError(
            f"expected max_frequency > 0 and max_amplitude from {10 * SMALLEST:g} to 100, found "
            f"{top:g} and {max_amplitude:g}"
        )
    top = min(top, combustor.acoustics.max_frequency)
    if harmonics is not None and not 1 <= harmonics <= 64:
        raise InputError(f"harmonics: expected 1 to 64, found {harmonics}")
    with located(combustor.case.source):
        rest = LinearStability(combustor)
        search = CycleSearch(rest, top, max_amplitude, harmonics)
        found = [described(each, search) for each in search.cycles()]
        doubts = rest.doubts(not len(rest.growing))
    found.sort(key=lambda each: (not each[0].stable, -each[0].amplitude))
    warnings = [text for cycle, _, texts in found if cycle.stable for text in texts]
    if combustor.linear:
        warnings.append("No flame is nonlinear, so nothing limits an amplitude.")
    if any(model.traits.single_tone for model in combustor.flames):
        warnings.append(left_open_by_a_table(rest.growing))
    listed = tuple(cycle for cycle, *_ in found)
    return CyclesResult(
        cycles=listed,
        linearly_stable=not len(rest.growing),
        undetermined=tuple(doubts),
        failures=distinct(*doubts, *_outside_the_band(combustor, rest.growing, listed)),
        facts=dict(combustor.acoustics.facts),
        max_frequency=top,
        max_amplitude=max_amplitude,
        warnings=distinct(*combustor.all_warnings, *warnings),
        provenance=combustor.provenance,
        arrays=_arrays(combustor, listed, [signals for _, signals, _ in found]),
    )


def _outside_the_band(
    combustor: Combustor, growing: Complexes, found: Sequence[Cycle]
) -> list[str | None]:
    """If the rig oscillates, but nowhere that its flame models cover."""
    frequencies = [cycle.frequency for cycle in found if cycle.stable] or [
        *growing.imag / (2 * np.pi)
    ]
    flames = list(zip(combustor.acoustics.flames, combustor.flames, strict=True))
    each = [
        [outside_band(port.model, model.traits, f) for port, model in flames]
        for f in frequencies
        if f
    ]
    return each[0] if len(growing) and each and all(map(any, each)) else []


def described(found: Found, search: CycleSearch) -> tuple[Cycle, Complexes, list[str | None]]:
    """The cycle, the harmonics of every signal, and where it leaves its flames' coverage."""
    combustor, orbit, simple = search.combustor, found.orbit, found.one_harmonic
    acoustics, count = combustor.acoustics, combustor.case.run.harmonics
    frequency = np.array([orbit.frequency])
    shown = orbit.with_harmonics(max(count, orbit.u.shape[1] - 1))
    q = search.balance(orbit).heat_release(frequency, shown.u[None])[0]
    reading = search.loop.acoustics.reading([sensor.signal for sensor in acoustics.sensors])
    answers = search.loop.acoustics.at(acoustic_rates(frequency, q.shape[1]), reading)[1][0]
    signals = np.vstack([shown.u, q, np.einsum("kpj,jk->pk", answers, q)])
    signals *= np.exp(-1j * np.angle(signals[0, 1]) * np.arange(q.shape[1]))
    signals = signals[:, 1 : count + 1]
    doubts = [
        doubt
        for port, model, u in zip(acoustics.flames, combustor.flames, orbit.u, strict=True)
        for doubt in (
            outside_band(port.model, model.traits, orbit.frequency),
            outside_range(port.model, model.traits, abs(u[1]), orbit.frequency),
        )
    ]
    amplitude = abs(orbit.u[0, 1])
    cycle = Cycle(
        frequency=orbit.frequency,
        amplitude=amplitude,
        stable=found.stable,
        slope=found.slope,
        growing_modes=tuple(map(Mode.at, found.rivals)),
        harmonics=named_harmonics(acoustics, abs(signals).tolist()),
        in_range=not any(doubts),
        describing_function=_estimate(simple),
        feedback=amplitude / abs(simple.u[0, 1]) - 1 if simple else None,
        table=_estimate(_from_tables(simple, search)),
    )
    return cycle, signals, doubts


def _from_tables(start: Orbit | None, search: CycleSearch) -> Orbit | None:
    models = search.combustor.flames
    if start is None or not any(model.traits.from_table for model in models):
        return None

    def raw(model: FlameModel) -> Periodic:
        return lambda f, u, samples: u * model.tabulated(f, abs(u[:, 1]))[:, None]

    flames = [raw(model) if model.traits.from_table else model.periodic for model in models]
    return replace(search.balance(start), flames=flames, noise=0.0).solved()


def _estimate(orbit: Orbit | None) -> Estimate | None:
    return Estimate(frequency=orbit.frequency, amplitude=abs(orbit.u[0, 1])) if orbit else None


def _arrays(
    combustor: Combustor, found: tuple[Cycle, ...], signals: list[Complexes]
) -> dict[str, Variable]:
    names, count = list(signal_units(combustor.acoustics)), combustor.case.run.harmonics
    values: Reals | Complexes = np.array(signals, complex).reshape(len(found), len(names), count)
    return {
        **(
            operating_point(combustor.flames, found[0].frequency, found[0].amplitude)
            if found
            else {}
        ),
        "frequency": Variable(np.array([cycle.frequency for cycle in found]), ("cycle",), "Hz"),
        "amplitude": Variable(np.array([cycle.amplitude for cycle in found]), ("cycle",)),
        "signal": Variable(np.array(names), ("signal",)),
        "harmonic": Variable(np.arange(1, count + 1), ("harmonic",)),
        "harmonics": Variable(values, ("cycle", "signal", "harmonic"), "those of each signal"),
    }
