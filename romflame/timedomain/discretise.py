"""A delay system in discrete time: one difference equation for each of its equations.

Waves and the filters they pass through are treated so that no energy is gained or lost that the
continuous system would not gain or lose: delays become all-pass filters, whatever their length,
and states follow the trapezoidal rule, prewarped to their resonance if they have one. A system of
states alone is integrated exactly.
"""

from collections import defaultdict
from math import ceil, comb, pi, prod, tan

import numpy as np

from romflame.acoustics.delay_system import DelaySystem, Equation
from romflame.arrays import Reals
from romflame.errors import InputError
from romflame.signals.rational import exact_step

Sample = tuple[int, int]
"""A signal, and how many steps ago."""
Difference = dict[Sample, float]
"""Coefficients of samples, whose sum is zero."""


def differences(system: DelaySystem, dt: float) -> list[Difference]:
    if any(isinstance(c, complex) for e in system.equations for c in e.right.terms.values()):
        raise InputError(
            "a constant complex reflection has no form in time, since it would answer before it "
            "is struck. Give a gain and a delay that match it at the frequency of interest, "
            "{ numerator = [gain], delay = seconds }, or a table of it over frequency; "
            "`romflame modes` takes it as it is"
        )
    if all(equation.state is not None for equation in system.equations):
        return _integrated_exactly(system, dt)
    return [_difference(equation, dt) for equation in system.equations]


def _difference(equation: Equation, dt: float) -> Difference:
    own: Difference = {}
    spread = {0: 1.0}  # the weights with which the right side counts, by lag
    if equation.state is not None:
        own = {(equation.state, 0): 1.0, (equation.state, 1): -1.0}
        spread = dict.fromkeys((0, 1), _half_step(equation.resonance, dt))
    elif equation.delayed is not None:
        whole, denominator = _all_pass(equation.delay / dt)
        own = {(equation.delayed, lag): a for lag, a in enumerate(denominator)}
        spread = {whole + lag: a for lag, a in enumerate(reversed(denominator))}
    difference = defaultdict(float, own)
    for signal, coefficient in equation.right.terms.items():
        for lag, weight in spread.items():
            difference[signal, lag] -= coefficient * weight
    return difference


def _half_step(resonance: float, dt: float) -> float:
    """The trapezoidal rule lowers a resonance by (ω dt)²/12; a longer step puts it back."""
    # One that the step hardly resolves is left, since tuning to it would spoil the band below.
    if not 0 < resonance * dt <= 1 / 16:
        return dt / 2
    return tan(pi * resonance * dt) / (2 * pi * resonance)


def _all_pass(steps: float) -> tuple[int, list[float]]:
    """Whole steps, and the denominator of Thiran's maximally flat all-pass for the remainder."""
    if abs(steps - round(steps)) < 1e-9:
        return round(steps), [1.0]
    # It is stable above order - 1 steps; just above, it would ring at the Nyquist frequency.
    order = min(3, max(1, ceil(steps - 0.15)))
    whole = max(0, round(steps) - order)
    excess = steps - whole - order
    return whole, [1.0] + [
        (-1) ** k * comb(order, k) * prod((excess + n) / (excess + n + k) for n in range(order + 1))
        for k in range(1, order + 1)
    ]


def _integrated_exactly(system: DelaySystem, dt: float) -> list[Difference]:
    from scipy.sparse.csgraph import connected_components

    states = {signal: row for row, signal in enumerate(system.unknowns)}
    inputs = sorted({z for e in system.equations for z in e.right.terms} - states.keys())
    columns = states | {signal: len(states) + i for i, signal in enumerate(inputs)}
    matrix = np.zeros((len(states), len(columns)))
    for row, equation in enumerate(system.equations):
        for signal, coefficient in equation.right.terms.items():
            matrix[row, columns[signal]] = coefficient
    a, b = np.hsplit(matrix, [len(states)])
    count, block_of = connected_components(a != 0)
    result: list[Difference] = [{} for _ in states]
    for block in (np.flatnonzero(block_of == label) for label in range(count)):
        transition, drive = _block_step(a[np.ix_(block, block)], b[block], dt)
        for i, row in enumerate(block.tolist()):
            result[row][system.unknowns[row], 0] = -1.0
            earlier = zip(block, transition[i].tolist(), strict=True)
            result[row] |= {(system.unknowns[z], 1): w for z, w in earlier if w}
            for lag, weights in enumerate(drive[:, i].tolist()):
                result[row] |= {(z, lag): w for z, w in zip(inputs, weights, strict=True) if w}
    return result


def _block_step(a: Reals, b: Reals, dt: float) -> tuple[Reals, Reals]:
    if len(a) > 2 or abs(np.linalg.eigvals(a).imag).min() * dt < pi:
        if b.shape[1] <= len(a):
            return exact_step(a, b, dt)
        # Its cost is cubic in the inputs, of which a mode can have many more than states.
        transition, drive = exact_step(a, np.eye(len(a)), dt)
        return transition, drive @ b
    # A mode above the Nyquist frequency would ring at an alias. It only follows its input:
    # x = -Σ a⁻ᵖ⁻¹ b dᵖv/dtᵖ, for the cubic v through the last four samples.
    derivatives = np.linalg.inv(np.vander(-np.arange(4.0), increasing=True) / [1, 1, 2, 6])
    inverse = np.linalg.inv(a * dt)
    terms = [-np.linalg.matrix_power(inverse, p + 1) @ b * dt for p in range(4)]
    return np.zeros_like(a), np.einsum("pk,pij->kij", derivatives, terms)
