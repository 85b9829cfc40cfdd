"""Levenberg-Marquardt for a batch of networks with one hidden layer of sigmoid units.

A network is y = Σₕ vₕ σ(Σⱼ Wₕⱼ xⱼ + bₕ) + c. Its parameters are a row: (Wₕ, bₕ) unit by unit,
then v, then c. `inputs` is [columns + 1, points], with ones in its last row.
"""

import numpy as np

from romflame import Reals, jit

# Without a floor the normal equations go singular as soon as a unit saturates.
_LEAST_DAMPING, _MOST_DAMPING = 1e-12, 1e10
_FIRST_DECAY, _LEAST_DECAY = 1e-4, 1e-11
_FIRST_REVIEW, _REVIEW_EVERY = 10, 5
# Part of the misfit is noise that the resampling added, and that the ensemble averages away.
_OWN_NOISE = 0.7


@jit
def _sigmoid(z: float) -> float:
    """exp(-z) is taken as a series to the power 64, which vectorises."""
    r = min(max(z, -30.0), 30.0) * (-1 / 64)
    e = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    for _ in range(6):
        e *= e
    return 1 / (1 + e)


@jit
def _misfit(
    parameters: Reals, inputs: Reals, target: Reals, root: Reals, hidden: Reals, residual: Reals
) -> float:
    """The weighted sum of squares. Fills in `hidden` and the weighted `residual`."""
    (nodes, points), columns = hidden.shape, len(inputs)
    for i in range(points):
        residual[i] = target[i] - parameters[nodes * (columns + 1)]
    for h in range(nodes):
        unit, outer = hidden[h], parameters[nodes * columns + h]
        unit[:] = 0.0
        for j in range(columns):
            weight, column = parameters[h * columns + j], inputs[j]
            for i in range(points):
                unit[i] += weight * column[i]
        for i in range(points):
            unit[i] = _sigmoid(unit[i])
        for i in range(points):
            residual[i] -= outer * unit[i]
    total = 0.0
    for i in range(points):
        residual[i] *= root[i]
        total += residual[i] ** 2
    return total


@jit
def _differentiate(
    parameters: Reals, inputs: Reals, root: Reals, hidden: Reals, jacobian: Reals
) -> None:
    (nodes, points), columns = hidden.shape, len(inputs)
    for h in range(nodes):
        unit, outer = hidden[h], parameters[nodes * columns + h]
        by_outer = jacobian[nodes * columns + h]
        for i in range(points):
            by_outer[i] = root[i] * unit[i]
        for j in range(columns):
            by_inner, column = jacobian[h * columns + j], inputs[j]
            for i in range(points):
                by_inner[i] = outer * by_outer[i] * (1 - unit[i]) * column[i]
    for i in range(points):
        jacobian[nodes * (columns + 1), i] = root[i]


@jit
def _gram(rows: Reals, product: Reals) -> None:
    """The upper triangle of rows × rowsᵀ, in tiles of 2 by 4 that stay in registers."""
    size, points = rows.shape
    for i in range(0, size, 2):
        a, b = rows[i], rows[i + 1]
        for j in range(i - i % 4, size, 4):
            w, x, y, z = rows[j], rows[j + 1], rows[j + 2], rows[j + 3]
            aw = ax = ay = az = bw = bx = by = bz = 0.0
            for k in range(points):
                aw += a[k] * w[k]
                ax += a[k] * x[k]
                ay += a[k] * y[k]
                az += a[k] * z[k]
                bw += b[k] * w[k]
                bx += b[k] * x[k]
                by += b[k] * y[k]
                bz += b[k] * z[k]
            upper, lower = product[i], product[i + 1]
            upper[j], upper[j + 1], upper[j + 2], upper[j + 3] = aw, ax, ay, az
            lower[j], lower[j + 1], lower[j + 2], lower[j + 3] = bw, bx, by, bz


@jit
def _factor(matrix: Reals, shift: Reals, upper: Reals) -> None:
    """upperᵀ × upper = matrix + diag(shift); further columns become upper⁻ᵀ × their own."""
    size, width = upper.shape
    for i in range(size):
        row, source = upper[i, i:], matrix[i, i:]
        for j in range(width - i):
            row[j] = source[j]
        row[0] += shift[i]
        for k in range(0, i - 3, 4):
            a, b, c, d = upper[k, i:], upper[k + 1, i:], upper[k + 2, i:], upper[k + 3, i:]
            a0, b0, c0, d0 = a[0], b[0], c[0], d[0]
            for j in range(width - i):
                row[j] -= a0 * a[j] + b0 * b[j] + c0 * c[j] + d0 * d[j]
        for k in range(i - i % 4, i):
            a = upper[k, i:]
            a0 = a[0]
            for j in range(width - i):
                row[j] -= a0 * a[j]
        scale = 1 / np.sqrt(row[0])
        for j in range(width - i):
            row[j] *= scale


@jit
def _substitute(upper: Reals, values: Reals, count: int) -> None:
    """Solve the first `count` rows and columns of `upper` for `values`, in place."""
    for i in range(count - 1, -1, -1):
        row, later = upper[i, i + 1 : count], values[i + 1 : count]
        total = values[i]
        for j in range(count - i - 1):
            total -= row[j] * later[j]
        values[i] = total / upper[i, i]


@jit
def _penalty(parameters: Reals, decay: Reals) -> float:
    total = 0.0
    for i in range(len(parameters)):
        total += decay[i] * parameters[i] ** 2
    return total


@jit
def _review_decay(
    parameters: Reals, normal: Reals, misfit: float, seen: int, columns: int, decay: Reals
) -> None:
    """decay = noise variance / weight variance, for each input's weights and for all the rest.

    A parameter counts as far as the data determine it: 1 - decay × (JᵀJ + diag(decay))⁻¹ᵢᵢ.
    """
    size = len(parameters)
    upper, column = np.empty((size, size)), np.empty(size)
    group, counts, squares = np.empty(size, np.int64), np.zeros(columns), np.zeros(columns)
    _factor(normal, decay, upper)
    for k in range(size):
        group[k] = k % columns if k < size // (columns + 1) * columns else columns - 1
        counts[group[k]] += 1
        squares[group[k]] += parameters[k] ** 2
        for i in range(k + 1):
            column[i] = i == k
        _substitute(upper, column, k + 1)
        for i in range(k + 1):
            counts[group[i]] -= decay[i] * column[i] ** 2
    used = max(counts.sum(), 1.0)
    noise, typical = _OWN_NOISE * misfit / max(seen - used, 1.0), squares.sum() / used
    for k in range(size):
        # A tenth of a typical weight keeps a group from being shut off for good.
        ratio = noise * (counts[group[k]] + 0.1) / (squares[group[k]] + 0.1 * typical)
        decay[k] = min(ratio, 1.0) if ratio > _LEAST_DECAY else _LEAST_DECAY


@jit
def _fit(
    parameters: Reals,
    inputs: Reals,
    target: Reals,
    root: Reals,
    epochs: int,
    damping: float,
    regularised: bool,
) -> None:
    size, points, seen = len(parameters), len(target), 0
    for value in root:
        seen += value > 0
    # The residual rides as one more row of J, so that JᵀJ, Jᵀr and half the solve come together.
    rows = (size + 4) // 4 * 4
    jacobian, normal = np.zeros((rows, points)), np.zeros((rows, rows))
    residual, hidden = jacobian[size], np.empty((size // (len(inputs) + 1), points))
    upper, trial, shift = np.empty((size, size + 1)), np.empty(size), np.empty(size)
    decay, reviewed = np.full(size, _FIRST_DECAY * regularised), np.inf
    misfit = _misfit(parameters, inputs, target, root, hidden, residual)
    for epoch in range(epochs):
        _differentiate(parameters, inputs, root, hidden, jacobian)
        _gram(jacobian, normal)
        if regularised and epoch >= _FIRST_REVIEW and epoch % _REVIEW_EVERY == 0:
            if reviewed - misfit - _penalty(parameters, decay) < 0.2 * misfit / seen:
                return  # what is still gained is lost in the noise of one point
            _review_decay(parameters, normal, misfit, seen, len(inputs), decay)
            reviewed = misfit + _penalty(parameters, decay)
        cost = misfit + _penalty(parameters, decay)
        for i in range(size):
            normal[i, size] -= decay[i] * parameters[i]
        while True:
            for i in range(size):
                shift[i] = damping + decay[i]
            _factor(normal, shift, upper)
            for i in range(size):
                trial[i] = upper[i, size]
            _substitute(upper, trial, size)
            for i in range(size):
                trial[i] += parameters[i]
            misfit = _misfit(trial, inputs, target, root, hidden, residual)
            if misfit + _penalty(trial, decay) < cost:  # false too for the NaN of a failed solve
                break
            damping *= 10
            if damping > _MOST_DAMPING:
                return
        damping = max(damping / 10, _LEAST_DAMPING)
        for i in range(size):
            parameters[i] = trial[i]


@jit
def fit_members(
    parameters: Reals,
    inputs: Reals,
    targets: Reals,
    roots: Reals,
    epochs: int,
    damping: float,
    regularised: bool,
) -> None:
    """Minimise Σ (root × (target - y))² + Σ decay × parameter² for each member, in place.

    An epoch is one step that lowers this cost. If `regularised`, the decay follows the evidence
    (MacKay, Neural Computation 4, 1992) and a member stops once it has converged; else it is 0.
    """
    for m in range(len(parameters)):
        _fit(parameters[m], inputs, targets[m], roots[m], epochs, damping, regularised)
