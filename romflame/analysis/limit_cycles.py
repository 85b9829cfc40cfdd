"""`cycles`: limit cycles found directly by harmonic balance, stable and unstable ones."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from romflame.analysis.balance import Balance, Orbit, Periodic, acoustic_rates, with_feedback
from romflame.analysis.eigenmodes import DEFAULT_GROWTH, Mode, trusted_frequency
from romflame.analysis.linear import LinearLoop
from romflame.analysis.seeds import SMALLEST, from_modes, scanned
from romflame.analysis.stability import growing_on
from romflame.arrays import Complexes, Reals
from romflame.case.combustor import Combustor, FlameChoice, load_combustor
from romflame.case.schema import CaseLike
from romflame.errors import InputError, located
from romflame.io.store import Variable
from romflame.results import Record, Result, Table, distinct, fact_tables
from romflame.settings import Overrides
from romflame.simulation.describing import operating_point
from romflame.simulation.oscillation import named_harmonics, signal_units
from romflame.simulation.stepping import time_step
from romflame.simulation.trust import is_table, left_open_by_a_table, outside_band, outside_range

STABILITY_TEST = (
    "A cycle is stable if its growth rate falls as its amplitude rises, and no other mode grows "
    "on top of it: no Floquet exponent is positive."
)
_MOST_HARMONICS = 16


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

    cycles: tuple[Cycle, ...]
    """The stable ones first, each group by falling amplitude."""
    linearly_stable: bool
    max_frequency: float
    max_amplitude: float
    stability_test: str = STABILITY_TEST
    facts: dict[str, Any] = Field(default_factory=dict)

    @property
    def threshold(self) -> float | None:
        """The amplitude that triggers an oscillation, if rest is stable but not the only state."""
        repelling = (cycle.amplitude for cycle in self.cycles if cycle.slope > 0)
        return min(repelling, default=None) if self.linearly_stable else None

    def headline(self) -> str:
        rest = "Rest is stable" if self.linearly_stable else "Rest is unstable"
        if self.threshold:
            rest += f" up to an amplitude of {self.threshold:.4g}"
        stable = [
            f"{cycle.frequency:.5g} Hz, amplitude {cycle.amplitude:.4g}"
            for cycle in self.cycles
            if cycle.stable
        ]
        if stable:
            return f"{rest}. Stable limit cycle at {'; and at '.join(stable)}."
        return f"{rest}. No stable limit cycle up to an amplitude of {self.max_amplitude:g}."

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
    starts: Sequence[Orbit] = (),
) -> CyclesResult:
    """Every limit cycle with a fundamental up to `max_frequency` and an amplitude of u up to
    `max_amplitude`. By default, all `harmonics` that plane waves carry feed back, up to 16."""
    combustor = load_combustor(case, flame, overrides)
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
        search = _Search(combustor, top, harmonics)
        growing = search.loop.growing(top)
        seeds = [] if combustor.linear else search.seeds(growing, max_amplitude)
        found = list(search.cycles(seeds, starts, max_amplitude))
    found.sort(key=lambda each: (not each[0].stable, -each[0].amplitude))
    if combustor.linear:
        search.warnings.append("No flame is nonlinear, so nothing limits an amplitude.")
    if any(map(is_table, combustor.flames)):
        search.warnings.append(left_open_by_a_table(growing))
    listed = tuple(cycle for cycle, _ in found)
    return CyclesResult(
        cycles=listed,
        linearly_stable=not len(growing),
        facts=dict(combustor.acoustics.facts),
        max_frequency=top,
        max_amplitude=max_amplitude,
        warnings=distinct(*combustor.all_warnings, *search.warnings),
        provenance=combustor.provenance,
        arrays=_arrays(combustor, listed, [signals for _, signals in found]),
    )


class _Search:
    def __init__(self, combustor: Combustor, top: float, harmonics: int | None) -> None:
        self.combustor, self.top, self.harmonics = combustor, top, harmonics
        self.loop = LinearLoop.of(combustor)
        self.warnings: list[Any] = []

    def seeds(self, growing: Complexes, largest: float) -> list[Orbit]:
        if len(self.loop.flames) > 1:
            damped = self.loop.eigenvalues((0, self.top), (-DEFAULT_GROWTH / 10, 0))
            return from_modes(self.loop, np.append(growing, damped[damped.real < 0]), largest)
        seeds = scanned(self.loop, self.top, largest)
        # Just past onset a cycle is too faint for the scan to be sure of.
        missed = [
            s
            for s in growing
            if s.imag and all(abs(2 * np.pi * o.frequency / s.imag - 1) > 0.1 for o in seeds)
        ]
        return seeds + from_modes(self.loop, np.array(missed, complex), largest)

    def _balance(self, start: Orbit) -> Balance:
        return Balance.near(self.loop.acoustics, self.combustor.flames, start)

    def _count(self, orbit: Orbit) -> int:
        # No flame stops dead at the limit, so the time loop too carries a little beyond it.
        carried = int(1.5 * self.combustor.acoustics.max_frequency / orbit.frequency)
        return self.harmonics or min(max(carried, 2), _MOST_HARMONICS)

    def cycles(
        self, seeds: Iterable[Orbit], starts: Iterable[Orbit], largest: float
    ) -> Iterator[tuple[Cycle, Complexes]]:
        def is_new(orbit: Orbit | None, known: list[Orbit]) -> bool:
            if orbit is None or orbit.frequency > self.top or orbit.amplitude > largest:
                return False
            if any(orbit.is_like(other) for other in known):
                return False
            known.append(orbit)
            return True

        simple, full = list[Orbit](), list[Orbit]()
        for seed in seeds:
            if not is_new(self._balance(seed).solved(), simple):
                continue
            first, count = simple[-1], self._count(simple[-1])
            orbit = first if count == 1 else with_feedback(self._balance(first), count)
            if orbit is None:
                self.warnings.append(
                    f"The describing function has a cycle at {first.frequency:.5g} Hz, amplitude "
                    f"{first.amplitude:.3g}, which vanishes when its harmonics feed back."
                )
            elif is_new(orbit, full):
                yield self._described(orbit, first)
        for start in starts:
            if is_new(self._balance(start.with_harmonics(self._count(start))).solved(), full):
                yield self._described(full[-1], None)

    def _described(self, orbit: Orbit, simple: Orbit | None) -> tuple[Cycle, Complexes]:
        combustor, balance = self.combustor, self._balance(orbit)
        acoustics, models = combustor.acoustics, combustor.flames
        slope = balance.slope()
        frequency = np.array([orbit.frequency])
        shown = orbit.with_harmonics(max(combustor.case.run.harmonics, orbit.u.shape[1] - 1))
        q = balance.heat_release(frequency, shown.u[None])[0]
        rivals = growing_on(orbit, q, self.loop, time_step(combustor), self.top)
        reading = self.loop.acoustics.reading([sensor.signal for sensor in acoustics.sensors])
        answers = self.loop.acoustics.at(acoustic_rates(frequency, q.shape[1]), reading)[1][0]
        signals = np.vstack([shown.u, q, np.einsum("kpj,jk->pk", answers, q)])
        signals *= np.exp(-1j * np.angle(signals[0, 1]) * np.arange(q.shape[1]))
        signals = signals[:, 1 : combustor.case.run.harmonics + 1]
        doubts = [
            doubt
            for port, model, u in zip(acoustics.flames, models, orbit.u, strict=True)
            for doubt in (
                outside_band(port.model, model.traits, orbit.frequency),
                outside_range(port.model, model.traits, abs(u[1])),
            )
        ]
        stable = slope < 0 and not rivals
        self.warnings += doubts if stable else []
        amplitude = abs(orbit.u[0, 1])
        return Cycle(
            frequency=orbit.frequency,
            amplitude=amplitude,
            stable=stable,
            slope=slope,
            growing_modes=tuple(map(Mode.at, rivals)),
            harmonics=named_harmonics(acoustics, abs(signals).tolist()),
            in_range=not any(doubts),
            describing_function=_estimate(simple),
            feedback=amplitude / abs(simple.u[0, 1]) - 1 if simple else None,
            table=_estimate(self._from_tables(simple)),
        ), signals

    def _from_tables(self, start: Orbit | None) -> Orbit | None:
        models = self.combustor.flames
        if start is None or not any(hasattr(model, "tabulated") for model in models):
            return None

        def raw(model: Any) -> Periodic:
            return lambda f, u, samples: u * model.tabulated(f, abs(u[:, 1]))[:, None]

        flames = [raw(model) if hasattr(model, "tabulated") else model.periodic for model in models]
        return replace(self._balance(start), flames=flames, noise=0.0).solved()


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
