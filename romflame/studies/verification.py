"""`run`, and the three independent checks that `verify` adds to it."""

import numpy as np

from romflame.analysis.balance import Orbit
from romflame.analysis.limit_cycles import cycles
from romflame.analysis.rest import Rest
from romflame.arrays import Progress
from romflame.case.combustor import Combustor, FlameChoice, load_combustor
from romflame.case.schema import CaseLike
from romflame.errors import InputError
from romflame.results import distinct
from romflame.settings import Overrides
from romflame.simulation.agreement import Agreement, complaints
from romflame.simulation.describing import operating_point
from romflame.simulation.running import Alternative, RunResult
from romflame.simulation.small_amplitudes import stepped_mode
from romflame.simulation.trust import is_table, left_open_by_a_table
from romflame.studies.prediction import alternatives, simulate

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
    rest = Rest(combustor)
    result = simulate(rest, progress)
    result.arrays.update(operating_point(combustor.flames, result.frequency, result.amplitude))
    others, doubts = tuple[Alternative, ...](), list[str | None]()
    try:
        others = alternatives(result, rest)
    except InputError as error:
        doubts.append(f"Other outcomes could not be searched for: {error}")
    if any(map(is_table, combustor.flames)):
        doubts.append(left_open_by_a_table(rest.growing))
    result = result.model_copy(
        update={"alternatives": others, "warnings": distinct(*result.warnings, *doubts)}
    )
    if not verify:
        return result
    # Noise and loudspeakers are no part of what the three methods have in common.
    quiet, checked = combustor.undisturbed(), result
    if combustor.disturbed:
        checked = simulate(Rest(quiet), progress)
    checks = [
        *_at_half_the_step(quiet, checked, progress),
        *_against_modes(quiet.running(dt=checked.dt), rest),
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


def _at_half_the_step(
    combustor: Combustor, result: RunResult, progress: Progress | None
) -> list[Agreement]:
    halved = combustor.running(dt=result.dt / 2)
    finer, name = simulate(Rest(halved), progress), "half the step"
    checks = [Agreement.of_state(name, result.state, finer.state)]
    if result.frequency and result.state != "stable":
        checks.append(
            Agreement.of("frequency", name, result.frequency, finer.frequency, _FREQUENCY)
        )
    if result.state == "limit_cycle":
        checks.append(
            Agreement.of("amplitude", name, result.amplitude, finer.amplitude, _AMPLITUDE)
        )
    return checks


def _against_modes(combustor: Combustor, rest: Rest) -> list[Agreement]:
    """The growth rate that stepping gives, against the eigenvalue that the verdict takes."""
    # The kick fades towards the limit, and a step resolves a mode there less well.
    roots = rest.growing if len(rest.growing) else rest.modes
    roots = roots[roots.imag < 1.6 * np.pi * combustor.acoustics.max_frequency]
    if not len(roots):
        return []
    leader = complex(roots[roots.real.argmax()])
    stepped, tolerance = stepped_mode(combustor, leader), 0.25 + 0.02 * abs(leader.real)
    found = None if stepped is None else stepped.real
    return [Agreement.of("growth rate", "modes", found, leader.real, tolerance, scale=1.0)]


def _against_cycles(combustor: Combustor, result: RunResult) -> list[Agreement]:
    orbit = orbit_of(result)
    if result.state != "limit_cycle" or orbit is None:
        return []
    top = min(1.2 * orbit.frequency, combustor.acoustics.max_frequency)
    largest = min(max(2 * orbit.amplitude, 0.1), 100)
    found = cycles(combustor, max_frequency=top, max_amplitude=largest).cycles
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
        Agreement.of_state(
            "cycles", "stable", "stable" if nearest and nearest.stable else "unstable"
        ),
    ]
