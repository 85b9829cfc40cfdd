"""`run --verify`: the run against itself at half the step, against `modes` and `cycles`."""

import numpy as np

from romflame.arrays import Progress
from romflame.case.combustor import Combustor
from romflame.commands.cycles import Cycle, cycles
from romflame.commands.run.outcomes import simulate
from romflame.commands.run.result import RunResult
from romflame.freqdomain.eigenproblem import motions
from romflame.freqdomain.harmonic_balance import Orbit
from romflame.freqdomain.linear_stability import LinearStability
from romflame.results.agreement import Agreement
from romflame.timedomain.stepped_growth import stepped_mode

_FREQUENCY, _AMPLITUDE = 0.002, 0.01


def orbit_of(result: RunResult) -> Orbit | None:
    """The oscillation that a run ended on, as harmonic balance holds one."""
    if not (result.frequency and result.harmonics and result.flames):
        return None
    u = result.arrays["harmonics"].values[: len(result.flames)]
    return Orbit(result.frequency, np.pad(u, ((0, 0), (1, 0))))


def at_half_the_step(
    combustor: Combustor, result: RunResult, progress: Progress | None
) -> list[Agreement]:
    halved = combustor.running(dt=result.dt / 2)
    at_least = 0 if combustor.case.run.duration else result.duration
    finer, name = simulate(LinearStability(halved), progress, at_least=at_least), "half the step"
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


def against_modes(combustor: Combustor, rest: LinearStability) -> list[Agreement]:
    """The growth rate that stepping gives, against the eigenvalue that the verdict takes."""
    # The kick fades towards the limit, and a step resolves a mode there less well.
    roots = rest.growing if len(rest.growing) else rest.modes
    roots = roots[roots.imag < 1.6 * np.pi * combustor.acoustics.max_frequency]
    if not len(roots):
        return []
    leader = complex(roots[roots.real.argmax()])
    q = motions(rest.loop, np.array([leader]))[0, rest.loop.acoustics.size :]
    stepped = stepped_mode(combustor, leader, q[: len(combustor.flames)])
    tolerance = 0.25 + 0.02 * abs(leader.real)
    found = None if stepped is None else stepped.real
    return [Agreement.of("growth rate", "modes", found, leader.real, tolerance, scale=1.0)]


def against_cycles(combustor: Combustor, result: RunResult) -> list[Agreement]:
    orbit = orbit_of(result)
    if result.state != "limit_cycle" or orbit is None:
        return []
    top = min(1.2 * orbit.frequency, combustor.acoustics.max_frequency)
    largest = min(max(2 * orbit.amplitude, 0.1), 100)
    found = cycles(combustor, max_frequency=top, max_amplitude=largest).cycles
    if shape := result.pattern:
        found = tuple(c for c in found if c.pattern and c.pattern.order == shape.order)
    size = result.amplitude or orbit.amplitude

    def distance(cycle: Cycle) -> float:
        ratios = np.log([cycle.frequency / orbit.frequency, cycle.amplitude / size])
        in_shape = shape.distance(cycle.pattern) if shape and cycle.pattern else 0
        return float(abs(ratios) @ [10, 1] + in_shape)

    nearest = min(found, key=distance, default=None)
    frequency, amplitude = (nearest.frequency, nearest.amplitude) if nearest else (None, None)
    return [
        Agreement.of("frequency", "cycles", result.frequency, frequency, _FREQUENCY),
        Agreement.of("amplitude", "cycles", result.amplitude, amplitude, _AMPLITUDE),
        Agreement.of_state(
            "cycles",
            "limit_cycle",
            "limit_cycle" if nearest and nearest.stable else "no stable one",
        ),
    ]
