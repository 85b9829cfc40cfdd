"""`run`, and the three independent checks that `verify` adds to it."""

import numpy as np

from romflame.analysis.balance import Orbit
from romflame.analysis.eigenmodes import DEFAULT_GROWTH, trusted_frequency
from romflame.analysis.limit_cycles import cycles
from romflame.analysis.linear import LinearLoop
from romflame.analysis.starting import start_from
from romflame.arrays import Progress
from romflame.case.combustor import Combustor, FlameChoice, load_combustor
from romflame.case.schema import CaseLike
from romflame.results import distinct
from romflame.settings import Overrides
from romflame.simulation.agreement import Agreement, complaints
from romflame.simulation.describing import operating_point
from romflame.simulation.running import RunResult, simulate
from romflame.simulation.small_amplitudes import NEUTRAL
from romflame.simulation.trust import is_table, left_open_by_a_table

_FREQUENCY, _AMPLITUDE = 0.002, 0.01


def run(
    case: CaseLike | Combustor,
    flame: FlameChoice = None,
    overrides: Overrides | None = None,
    *,
    verify: bool = False,
    progress: Progress | None = None,
) -> RunResult:
    """Kick the combustor, step it through time, and judge what it does.

    With `verify`, hold the result to a run at half the step, to `modes` and to `cycles`.
    """
    combustor = load_combustor(case, flame, overrides)
    result = simulate(combustor, start_from(combustor), progress)
    result.arrays.update(operating_point(combustor.flames, result.frequency, result.amplitude))
    if result.state != "stable" and any(map(is_table, combustor.flames)):
        doubt = left_open_by_a_table(LinearLoop.of(combustor).growing(trusted_frequency(combustor)))
        result = result.model_copy(update={"warnings": distinct(*result.warnings, doubt)})
    if not verify:
        return result
    # Noise and loudspeakers are no part of what the three methods have in common.
    quiet, checked = combustor.undisturbed(), result
    if combustor.disturbed:
        checked = simulate(quiet, start_from(quiet), progress)
    checks = [
        *_at_half_the_step(quiet, checked, progress),
        *_against_modes(quiet, checked),
        *_against_cycles(quiet, checked),
    ]
    failures = (*result.failures, *complaints(checks))
    return result.model_copy(update={"verification": tuple(checks), "failures": failures})


def orbit_of(result: RunResult) -> Orbit | None:
    """The oscillation that a run ended on, as harmonic balance holds one."""
    if not (result.frequency and result.harmonics and result.flames):
        return None
    u = result.arrays["harmonics"].values[: len(result.flames)]
    return Orbit(result.frequency, np.pad(u, ((0, 0), (1, 0))))


def _growth(against: str, found: float | None, expected: float | None) -> list[Agreement]:
    if found is None:
        return []
    tolerance = 0.25 + 0.02 * abs(found)
    return [Agreement.of("growth rate", against, found, expected, tolerance, scale=1.0)]


def _at_half_the_step(
    combustor: Combustor, result: RunResult, progress: Progress | None
) -> list[Agreement]:
    halved = combustor.running(dt=result.dt / 2)
    finer, name = simulate(halved, start_from(halved), progress), "half the step"
    checks = [Agreement.of_state(name, result.state, finer.state)]
    if result.frequency and result.state != "stable":
        checks.append(
            Agreement.of("frequency", name, result.frequency, finer.frequency, _FREQUENCY)
        )
    if result.state == "limit_cycle":
        checks.append(
            Agreement.of("amplitude", name, result.amplitude, finer.amplitude, _AMPLITUDE)
        )
    return checks + _growth(name, result.growth_rate, finer.growth_rate)


def _against_modes(combustor: Combustor, result: RunResult) -> list[Agreement]:
    loop = LinearLoop.of(combustor)
    top, name = combustor.acoustics.max_frequency, "modes"
    growing = loop.growing(top, 1e-4)
    at_rest = "unstable" if len(growing) else "stable"
    checks = [
        Agreement.of_state(
            name,
            "unstable"
            if (result.growth_rate or 0) > NEUTRAL * (result.frequency or 0)
            else "stable",
            at_rest,
        )
    ]
    if result.growth_rate is None:
        return checks
    lowest = min(-DEFAULT_GROWTH / 10, 1.5 * result.growth_rate)
    roots = growing if len(growing) else loop.eigenvalues((0, top), (lowest, 1.0))
    roots = roots[(roots.imag > 0) | (result.frequency == 0)]
    # The kick fades towards the limit, so a mode there need not be the one that the run shows.
    shown = roots[(roots.imag < 1.6 * np.pi * top) | (abs(roots.real - result.growth_rate) < 0.5)]
    leader = shown[shown.real.argmax()] if len(shown) else None
    return checks + _growth(name, result.growth_rate, leader and leader.real)


def _against_cycles(combustor: Combustor, result: RunResult) -> list[Agreement]:
    orbit = orbit_of(result)
    if result.state != "limit_cycle" or orbit is None:
        return []
    top = min(1.2 * orbit.frequency, combustor.acoustics.max_frequency)
    largest = min(max(2 * orbit.amplitude, 0.1), 100)
    found = cycles(combustor, max_frequency=top, max_amplitude=largest, starts=[orbit]).cycles
    nearest = min(
        found,
        key=lambda c: (
            abs(np.log([c.frequency / orbit.frequency, c.amplitude / orbit.amplitude])) @ [10, 1]
        ),
        default=None,
    )
    frequency, amplitude = (nearest.frequency, nearest.amplitude) if nearest else (None, None)
    return [
        Agreement.of("frequency", "cycles", result.frequency, frequency, _FREQUENCY),
        Agreement.of("amplitude", "cycles", result.amplitude, amplitude, _AMPLITUDE),
    ]
