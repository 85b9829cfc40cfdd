"""First guesses by relaxed vector fitting (Gustavsen and Semlyen 1999, Gustavsen 2006)."""

import numpy as np

from romflame.acoustics.passive_fit.model import PassiveFit
from romflame.arrays import Complexes, Reals


def vector_fit(omega: Reals, values: Complexes, order: int, lags: Reals) -> PassiveFit:
    """Fit [frequencies, ports, ports] values by `order` stable poles that all entries share."""
    ports, pairs = len(lags), order // 2
    turns = np.exp(1j * omega[:, None, None] * (lags[:, None] + lags))
    entries = (values * turns).reshape(len(omega), -1)
    spread = np.quantile(omega, (np.arange(pairs) + 0.5) / max(pairs, 1))
    poles = np.append(1j * spread - 0.5 / max(pairs, 1), [-0.5] * (order % 2)).astype(complex)
    for _ in range(5 if order else 0):
        poles = _relocated(omega, entries, poles)
    basis = _basis(omega, poles)
    weights = _solved(_gram(basis, basis), _gram(basis, entries))
    residues = weights[: len(poles)].astype(complex)
    residues[poles.imag > 0] += 1j * weights[len(poles) : -1]
    # Each residue is split into terms of rank one. Those of a real pole are real.
    left, sizes, right = np.linalg.svd(residues.reshape(-1, ports, ports))
    outputs, inputs = (
        (left * sizes[:, None]).swapaxes(1, 2).reshape(-1, ports),
        right.reshape(-1, ports),
    )
    pivots = np.take_along_axis(inputs, abs(inputs).argmax(axis=1)[:, None], axis=1)
    direct = weights[-1].reshape(ports, ports)
    return PassiveFit(np.repeat(poles, ports), outputs * pivots, inputs / pivots, direct, lags)


def _basis(omega: Reals, poles: Complexes) -> Complexes:
    """What the real parts of the residues multiply, then their imaginary parts, then a constant."""
    upper, lower = (1 / (1j * omega[:, None] - each) for each in (poles, poles.conj()))
    return np.hstack(
        [upper + lower, 1j * (upper - lower)[:, poles.imag > 0], np.ones((len(omega), 1))]
    )


def _gram(first: Complexes, second: Complexes) -> Reals:
    return np.asarray((first.conj().T @ second).real)


def _solved(gram: Reals, right: Reals) -> Reals:
    return np.linalg.solve(gram + np.diag(1e-12 * abs(gram.diagonal()) + 1e-14), right)


def _relocated(omega: Reals, entries: Complexes, poles: Complexes) -> Complexes:
    """The zeros of the rational σ for which σ × values is best fitted by these poles."""
    basis = _basis(omega, poles)
    gram = _gram(basis, basis)
    misfit = _gram(basis, basis * (abs(entries) ** 2).sum(axis=1, keepdims=True))
    ridge = np.diag(1e-11 * misfit.diagonal())
    for entry in entries.T:
        mixed = _gram(basis, basis * entry[:, None])
        misfit -= mixed.T @ _solved(gram, mixed)
    sigma = _solved(misfit + ridge, basis.real.sum(axis=0))
    paired = np.flatnonzero(poles.imag)
    second = len(poles) + np.arange(len(paired))
    a = np.diag(np.append(poles.real, poles.real[paired]))
    a[paired, second], a[second, paired] = poles.imag[paired], -poles.imag[paired]
    a[: len(poles)] -= 2 * sigma[:-1] / (sigma[-1] or 1e-30)
    zeros = np.linalg.eigvals(a).astype(complex)
    zeros = zeros[zeros.imag >= 0]
    zeros = zeros / np.maximum(abs(zeros) / 30, 1)
    return np.asarray(-np.maximum(abs(zeros.real), np.diff(omega).min() / 3) + 1j * zeros.imag)
