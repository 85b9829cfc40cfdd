"""The teachers' loop over time and its gradient, compiled. One step is

    v = [state, inputs, 1],    h = rectifier(into v),    [q, next state] = out [v, h].

`signals` is [teachers, steps + 1, rows, sequences], in float32 like all else. Its rows are q, v
and h, so that a step is two matrix products on adjacent rows.
"""

import numpy as np

from romflame import Reals, jit


@jit
def forward(into: Reals, out: Reals, signals: Reals, derivatives: Reals) -> None:
    """Fill in `signals` from their inputs, and the rectifier's `derivatives` for `backward`."""
    seen, made, half = into.shape[2], out.shape[1], np.float32(0.5)
    for teacher in range(len(signals)):
        for step in range(signals.shape[1] - 1):
            now = signals[teacher, step]
            np.dot(into[teacher], now[1 : seen + 1], derivatives[teacher, step])
            sums, units = derivatives[teacher, step].reshape(-1), now[seen + 1 :].reshape(-1)
            for i in range(len(units)):
                # x (1 + x / √(3 + x²)) / 2 is shaped like SiLU, and vectorises.
                inverse = np.float32(1) / np.sqrt(np.float32(3) + sums[i] * sums[i])
                gate = half + half * sums[i] * inverse
                units[i] = sums[i] * gate
                sums[i] = gate + np.float32(1.5) * sums[i] * inverse * inverse * inverse
            np.dot(out[teacher], now[1:], signals[teacher, step + 1, :made])


@jit
def backward(
    into: Reals, out: Reals, signals: Reals, derivatives: Reals, by_q: Reals
) -> tuple[Reals, Reals]:
    """The gradient of a loss by `into` and `out`, from that by q: [teachers, steps, sequences].

    It overwrites `derivatives`.
    """
    seen, made, sequences = into.shape[2], out.shape[1], signals.shape[3]
    by_into, by_out = np.zeros_like(into), np.zeros_like(out)
    step_into, step_out = np.empty_like(into[0]), np.empty_like(out[0])
    by_rows = np.empty((out.shape[2], sequences), np.float32)
    through_units = np.empty((seen, sequences), np.float32)
    for teacher in range(len(signals)):
        by_made = np.zeros((made, sequences), np.float32)
        for step in range(signals.shape[1] - 2, -1, -1):
            now, by_sums = signals[teacher, step], derivatives[teacher, step]
            _add(by_made[:1], by_q[teacher, step : step + 1])
            np.dot(by_made, now[1:].T, step_out)
            np.dot(out[teacher].T, by_made, by_rows)
            sums, by_units = by_sums.reshape(-1), by_rows[seen:].reshape(-1)
            for i in range(len(sums)):
                sums[i] *= by_units[i]
            np.dot(by_sums, now[1 : seen + 1].T, step_into)
            np.dot(into[teacher].T, by_sums, through_units)
            _add(by_into[teacher], step_into)
            _add(by_out[teacher], step_out)
            by_made.fill(0)
            _add(by_made[1:], by_rows[: made - 1])
            _add(by_made[1:], through_units[: made - 1])
    return by_into, by_out


@jit
def _add(total: Reals, part: Reals) -> None:
    """total += part, in a plain loop, which numba vectorises."""
    flat, added = total.reshape(-1), part.reshape(-1)
    for i in range(len(flat)):
        flat[i] += added[i]
