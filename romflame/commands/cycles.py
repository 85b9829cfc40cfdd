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
from romflame.freqdomain.harmonic_balance import Orbit, Periodic
from romflame.freqdomain.linear_stability import LinearStability
from romflame.hooks import Registry
from romflame.io.result_file import Variable
from romflame.page.tables import Table, fact_tables
from romflame.results.flame_report import (
    left_open_by_a_table,
    one_of_each_kind,
    operating_point,
    outside_band,
    outside_range,
)
from romflame.results.oscillation import named_harmonics, signal_units
from romflame.results.pattern import Pattern, loudest, pattern_of
from romflame.results.result import Record, Result, distinct
from romflame.settings import Overrides

STABILITY_TEST = (
    "A cycle is stable if nothing grows on top of it: no Floquet exponent is positive, and a slow "
    "growth rate falls as the amplitude rises."
)


class Estimate(Record):
    """Where a limit cycle lies."""

    frequency: float
    """The fundamental, in Hz."""
    amplitude: float
    """Of u at the fundamental: at the first flame, or in a ring at the loudest."""


class Cycle(Estimate):
    """A periodic solution, with all the harmonics that feed back."""

    stable: bool
    """Whether nothing grows on top of it."""
    slope: float
    """The change of its growth rate, in 1/s, with the logarithm of its amplitude."""
    growing_modes: tuple[Mode, ...]
    """Its positive Floquet exponents; of a ring with equal sectors, the first few."""
    harmonics: dict[str, tuple[float, ...]]
    """Amplitudes by signal, the fundamental first."""
    pattern: Pattern | None = None
    """Its shape around a ring. Its turned and mirrored copies are not listed."""
    in_range: bool
    """Whether it lies within the band and the amplitude range of every flame model."""
    describing_function: Estimate | None = None
    """The same cycle with one harmonic: the classical prediction."""
    feedback: float | None = None
    """The relative change of amplitude that the feedback of harmonics makes."""
    table: Estimate | None = None
    """The classical prediction from a flame's raw table, before it was made causal."""


class CyclesResult(Result):
    """The limit cycles of a combustor, as `cycles` returns them."""

    kind: ClassVar[str] = "cycles"
    figures: ClassVar[str | None] = "romflame.report.cycles:drawings"

    cycles: tuple[Cycle, ...]
    """The stable ones first, each group by falling amplitude."""
    linearly_stable: bool
    """Whether every mode decays at rest."""
    max_frequency: float
    """The highest fundamental that was searched for, in Hz."""
    max_amplitude: float
    """The largest amplitude of u that was searched for."""
    undetermined: tuple[str, ...] = ()
    """What the answer hangs on that the inputs do not say, each with what would settle it."""
    stability_test: str = STABILITY_TEST
    """What `stable` means, in words."""
    facts: dict[str, Any] = Field(default_factory=dict)
    """Figures about the acoustics, such as the error of a fitted reflection."""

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
            + (f", {cycle.pattern}" if cycle.pattern else "")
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

        found: list[tuple[object, ...]] = [
            (*pair(c), c.stable, c.slope, [mode.frequency for mode in c.growing_modes] or None)
            + ((str(c.pattern),) if c.pattern else ())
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
        patterns = [cycle.pattern for cycle in self.cycles if cycle.pattern]
        if not any(cycle.table for cycle in self.cycles):
            names, simpler = names[:3], [row[:3] for row in simpler]  # type: ignore[assignment, misc]
        return [
            Table("Limit cycles", columns + ("pattern",) * bool(patterns), found),
            *(pattern.table() for pattern in patterns[:1]),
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
    """Find limit cycles by harmonic balance, stable and unstable ones.

    A cycle solves uₖ = H(2πi k f) qₖ(u) at every harmonic k, where H is the acoustics' answer of u
    to q. Its stability follows from its Floquet exponents.

    Parameters
    ----------
    case
        The path of a case file, a dict of its keys, a `Case` or a `Combustor`.
    flame
        A flame in place of the case's own, as for `load_combustor`.
    overrides
        New values by dotted key, such as {"elements.plenum.length": 0.3}.
    harmonics
        How many feed back. By default all that matter do, up to 40. With 1 this is the classical
        method of the flame describing function (FDF).
    max_frequency
        Of the fundamental, in Hz; by default as far as the acoustics and the flames hold.
    max_amplitude
        Of u.
    registry
        The plugins to use; by default those that are installed.
    """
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
    warnings += search.omissions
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
    acoustics, search = combustor.acoustics, search.of_order(found.order)
    signals = _signals(orbit, search)
    judged = acoustics.burners[loudest(signals[acoustics.burners, 1])]
    signals *= np.exp(-1j * np.angle(signals[judged, 1]) * np.arange(signals.shape[1]))
    signals = signals[:, 1 : combustor.case.run.harmonics + 1]
    doubts = [
        doubt
        for port, model, u in zip(acoustics.flames, combustor.flames, signals, strict=False)
        for doubt in (
            outside_band(port.model, model.traits, orbit.frequency),
            outside_range(port.model, model.traits, abs(u[0]), orbit.frequency),
        )
    ]
    amplitude, classical = abs(signals[judged, 0]), _estimate(simple, search)
    cycle = Cycle(
        frequency=orbit.frequency,
        amplitude=amplitude,
        stable=found.stable,
        slope=found.slope,
        growing_modes=tuple(map(Mode.at, found.rivals)),
        harmonics=named_harmonics(acoustics, abs(signals).tolist(), judged),
        pattern=pattern_of(acoustics, signals[:, 0]),
        in_range=not any(doubts),
        describing_function=classical,
        feedback=amplitude / classical.amplitude - 1 if classical else None,
        table=_estimate(_from_tables(simple, search), search),
    )
    return cycle, signals, one_of_each_kind(doubts)


def _signals(orbit: Orbit, search: CycleSearch) -> Complexes:
    """[each flame's u, then each flame's q, then the sensors; harmonics from the mean on]"""
    acoustics, response = search.combustor.acoustics, search.loop.acoustics
    shown = orbit.with_harmonics(max(search.combustor.case.run.harmonics, orbit.u.shape[1] - 1))
    q = search.balance(orbit).heat_release(np.array([orbit.frequency]), shown.u[None])[0]
    reading = response.reading([sensor.signal for sensor in response.own(acoustics.sensors)])
    answers = response.at_harmonics(orbit.frequency, q.shape[1], reading)[1][0]
    flames, harmonics = slice(response.flames), np.arange(q.shape[1])
    return np.vstack(
        [
            response.around(shown.u[flames], acoustics.flames, harmonics),
            response.around((q * response.strengths[:, None])[flames], acoustics.flames, harmonics),
            response.around(np.einsum("kpj,jk->pk", answers, q), acoustics.sensors, harmonics),
        ]
    )


def _from_tables(start: Orbit | None, search: CycleSearch) -> Orbit | None:
    models = search.loop.flames
    if start is None or not any(model.traits.from_table for model in models):
        return None

    def raw(model: FlameModel) -> Periodic:
        return lambda f, u, samples: u * model.tabulated(f, abs(u[:, 1]))[:, None]

    flames = [raw(model) if model.traits.from_table else model.periodic for model in models]
    return replace(search.balance(start), flames=flames, noise=0.0).solved()


def _estimate(orbit: Orbit | None, search: CycleSearch) -> Estimate | None:
    if orbit is None:
        return None
    burners = search.combustor.acoustics.burners
    whole = orbit.u if search.order is None and search.loop.flames else _signals(orbit, search)
    return Estimate(frequency=orbit.frequency, amplitude=abs(whole[burners, 1]).max())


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
