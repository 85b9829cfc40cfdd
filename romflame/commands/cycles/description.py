"""From an orbit of harmonic balance to a `Cycle`, with the signals that a run records."""

from dataclasses import replace

import numpy as np

from romflame.arrays import Complexes
from romflame.case.combustor import Combustor
from romflame.commands.cycles.result import Cycle, CycleEstimate
from romflame.commands.modes import Mode
from romflame.flame.interface import FlameModel
from romflame.freqdomain.cycle_search import CycleSearch, Found
from romflame.freqdomain.harmonic_balance import Orbit, Periodic
from romflame.results.flame_report import (
    one_of_each_kind,
    outside_band,
    outside_range,
)
from romflame.results.oscillation import named_harmonics
from romflame.results.pattern import loudest, pattern_of


def described(found: Found, search: CycleSearch) -> tuple[Cycle, Complexes, list[str | None]]:
    """The cycle, the harmonics of every signal, and where it leaves its flames' coverage."""
    combustor, orbit, simple = search.combustor, found.orbit, found.one_harmonic
    acoustics, search = combustor.acoustics, search.of_order(found.order)
    signals = _signals(orbit, search)
    judged = acoustics.burners[loudest(signals[acoustics.burners, 1])]
    signals *= np.exp(-1j * np.angle(signals[judged, 1]) * np.arange(signals.shape[1]))
    signals = signals[:, 1 : combustor.case.run.harmonics + 1]
    doubts = _outside_the_coverage(combustor, orbit.frequency, signals[:, 0])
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
    return cycle, signals, doubts


def outlined(found: Found, search: CycleSearch) -> tuple[Cycle, list[str | None]]:
    """The same without harmonics and estimates. It needs the orbit alone, and solves nothing."""
    acoustics, orbit = search.combustor.acoustics, found.orbit
    response = search.of_order(found.order).loop.acoustics
    u = response.around(orbit.u[: response.flames, 1], acoustics.flames)
    doubts = _outside_the_coverage(search.combustor, orbit.frequency, u)
    cycle = Cycle(
        frequency=orbit.frequency,
        amplitude=abs(u[acoustics.burners[loudest(u[acoustics.burners])]]),
        stable=found.stable,
        slope=found.slope,
        growing_modes=(),
        harmonics={},
        pattern=pattern_of(acoustics, u),
        in_range=not any(doubts),
    )
    return cycle, doubts


def _outside_the_coverage(combustor: Combustor, frequency: float, u: Complexes) -> list[str | None]:
    flames = zip(combustor.acoustics.flames, combustor.flames, u, strict=False)
    doubts = [
        doubt
        for port, model, fundamental in flames
        for doubt in (
            outside_band(port.model, model.traits, frequency),
            outside_range(port.model, model.traits, abs(fundamental), frequency),
        )
    ]
    return one_of_each_kind(doubts)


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


def _estimate(orbit: Orbit | None, search: CycleSearch) -> CycleEstimate | None:
    if orbit is None:
        return None
    burners = search.combustor.acoustics.burners
    whole = orbit.u if search.order is None and search.loop.flames else _signals(orbit, search)
    return CycleEstimate(frequency=orbit.frequency, amplitude=abs(whole[burners, 1]).max())
