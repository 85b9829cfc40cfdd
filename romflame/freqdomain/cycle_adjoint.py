"""Following a limit cycle to a similar combustor, and how it moves when the combustor changes.

The harmonic balance R(x) = 0 has the Jacobian J. For a figure y(x) of the cycle, the adjoint
λ = (∂y/∂x) J⁻¹ gives its change with any change of the combustor: δy - λ δR, both at a fixed x.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from romflame.arrays import Complexes, Reals
from romflame.case.combustor import Combustor
from romflame.freqdomain.eigenproblem import LinearLoop
from romflame.freqdomain.harmonic_balance import Balance, Orbit


@dataclass(frozen=True, eq=False)
class FollowedCycle:
    """A limit cycle of a combustor. Its figures are the frequency in Hz and an amplitude."""

    combustor: Combustor
    orbit: Orbit
    order: int | None = None
    """If the orbit is that of one sector of a ring, the azimuthal order it goes round with."""
    probe: str | None = None
    """The signal whose amplitude counts: a probe, or by default u at the first or loudest flame."""

    def moved_to(self, combustor: Combustor) -> "FollowedCycle | None":
        """The same cycle in another combustor, if it can be reached from this one."""
        balance = self._balance(combustor)
        orbit = balance.solved() if balance else None
        return replace(self, combustor=combustor, orbit=orbit) if orbit else None

    @cached_property
    def figures(self) -> Reals:
        balance, x, _, _ = self._start
        return np.asarray(self._figures(self.combustor, balance, x[None])[0])

    def derivatives(self, other: Combustor, step: float) -> Reals:
        """Those of the figures, where `other` has a key larger by `step`.

        NaN if that breaks the symmetry of a ring whose cycle was found in one sector.
        """
        (_, x, _, scale), (adjoint, residual) = self._start, self._adjoint
        if (balance := self._balance(other)) is None:
            return np.full(2, np.nan)
        changes = self._figures(other, balance, x[None])[0] - self.figures
        imbalance = balance.residuals(x[None], scale)[0] - residual
        return np.asarray((changes - adjoint @ imbalance) / step)

    def _balance(self, combustor: Combustor) -> Balance | None:
        whole = LinearLoop.of(combustor)
        loop = whole if self.order is None else whole.by_order.get(self.order)
        if loop is None or len(loop.models) != len(self.orbit.u):
            return None
        return Balance.near(loop.acoustics, loop.flames, self.orbit)

    @cached_property
    def _start(self) -> tuple[Balance, Reals, Reals, Complexes]:
        balance = self._balance(self.combustor)
        assert balance is not None
        return balance, *balance.unknowns()

    @cached_property
    def _adjoint(self) -> tuple[Reals, Reals]:
        """λ, and the residual that the solution was left with."""
        balance, x, nudges, scale = self._start
        points = np.vstack([x, x + np.diag(nudges), x - np.diag(nudges)])
        residuals = balance.residuals(points, scale)
        jacobian, gradient = (
            np.subtract(*np.split(each[1:], 2)) / (2 * nudges[:, None])
            for each in (residuals, self._figures(self.combustor, balance, points))
        )
        # Least squares, since a symmetric rig has whole families of solutions.
        return np.linalg.lstsq(jacobian, gradient, rcond=1e-7)[0].T, residuals[0]

    def _figures(self, combustor: Combustor, balance: Balance, points: Reals) -> Reals:
        orbits = list(map(balance.orbit, points))
        frequency, u = np.array([o.frequency for o in orbits]), np.array([o.u for o in orbits])
        acoustics, response = combustor.acoustics, balance.acoustics
        if self.probe is None:
            burners = acoustics.burners if self.order is None else [0]
            return np.column_stack([frequency, abs(u[:, burners, 1]).max(axis=1)])
        sensors = [each for each in acoustics.sensors if each.name == self.probe]
        if self.order is not None:  # every sector is equally loud
            bare = self.probe.partition("[")[0]
            sensors = [each for each in acoustics.sensors if each.name == f"{bare}[0]"]
        answers = response.at(2j * np.pi * frequency, response.reading([sensors[0].signal]))[1]
        q = balance.heat_release(frequency, u)[:, :, 1]
        return np.column_stack([frequency, abs((answers[:, 0] * q).sum(axis=1))])
