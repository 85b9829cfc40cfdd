"""A state space in real block-diagonal form, so that a step costs in proportion to its modes."""

import numpy as np

from romflame.arrays import Complexes, Reals
from romflame.signals.rational import StateSpace

_WORST_CONDITION = 1e6


def modal_form(system: StateSpace) -> tuple[StateSpace, Complexes, int]:
    """The same system, its poles, and how many of its states had to stay coupled."""
    from scipy.sparse.csgraph import connected_components

    count, group_of = connected_components(system.a != 0)
    a, b, c = np.zeros_like(system.a), np.empty_like(system.b), np.empty_like(system.c)
    poles, coupled, row = [], 0, 0
    for group in (np.flatnonzero(group_of == label) for label in range(count)):
        block, basis, own_poles, left = _blocks(system.a[np.ix_(group, group)])
        rows = slice(row, row := row + len(group))
        a[rows, rows], c[:, rows] = block, system.c[:, group] @ basis
        b[rows] = np.linalg.solve(basis, system.b[group])
        poles.append(own_poles)
        coupled += left
    size = abs(b).max() / (abs(a).max() or 1) or 1  # of the states, whatever their units were
    return StateSpace(a, b / size, c * size, system.d), np.concatenate(poles), coupled


def _blocks(a: Reals) -> tuple[Reals, Reals, Complexes, int]:
    """basis⁻¹ a basis, the basis, the poles, and the size of the one block that is no mode."""
    from scipy.linalg import eig, matrix_balance, schur

    balanced, (scale, _) = matrix_balance(a, permute=False, separate=True)
    poles, left, vectors = eig(balanced, left=True)
    # A nearly defective pole, such as those of a discretised delay, has almost no overlap between
    # its left and right vectors. Such poles stay together, in a Schur basis.
    sound = abs(np.sum(left.conj() * vectors, axis=0)) > 1 / _WORST_CONDITION

    def is_unsound(real: float, imaginary: float) -> bool:
        return not sound[abs(poles - complex(real, imaginary)).argmin()]

    block, columns = np.zeros_like(a), list[Reals]()
    for pole, vector in zip(poles[sound], vectors.T[sound], strict=True):
        i = len(columns)
        if pole.imag > 0:
            block[i : i + 2, i : i + 2] = [[pole.real, pole.imag], [-pole.imag, pole.real]]
            # In this phase the two parts are orthogonal.
            turned = vector * np.exp(-0.5j * np.angle(vector @ vector))
            columns += [turned.real, turned.imag]
        elif not pole.imag:
            block[i, i] = pole.real
            columns.append(vector.real)
    rest = len(a) - len(columns)
    if rest:
        try:
            triangle, unitary, found = schur(balanced, sort=is_unsound)
        except np.linalg.LinAlgError:
            found = 0
        if found != rest:
            return balanced, np.diag(scale), poles, len(a)
        block[-rest:, -rest:] = triangle[:rest, :rest]
        columns += list(unitary.T[:rest])
    basis = np.transpose(columns)
    if np.linalg.cond(basis) > 100 * _WORST_CONDITION:
        return balanced, np.diag(scale), poles, len(a)
    return block, scale[:, None] * basis, poles, rest
