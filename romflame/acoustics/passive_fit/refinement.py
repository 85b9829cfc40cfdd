"""Least squares on every parameter of a fit, with a penalty on any gain above 1."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from romflame.acoustics.passive_fit.model import WATCHED, PassiveFit, gains
from romflame.arrays import Complexes, Reals

Mask = NDArray[np.bool]

EXACT = 2e-4
"""An rms error that no measurement gets below."""
_PULL = 1e-5  # on every unknown, which keeps terms from growing only to cancel


@dataclass(frozen=True, eq=False)
class PoleFit:
    """Values of [frequencies, ports, ports] at `omega`, which ends at 1.

    The unknowns are the real and imaginary parts of each pole with its outputs and inputs, then
    the direct term and the lags. Decays and lags are squares, to keep their signs.
    """

    omega: Reals
    values: Complexes
    precision: Reals
    """The weight of each frequency."""
    is_passive: bool = True
    """If false, the gain is free inside the band, and is led back to 1 above it."""
    watched: Reals = field(default_factory=WATCHED.copy)
    penalty: float = 0.3
    """The weight of a gain above its bound at the `watched` frequencies."""

    def misfit(self, fit: PassiveFit) -> float:
        """The weighted sum of the squared errors."""
        errors = (fit.at(self.omega) - self.values) * self.precision[:, None, None]
        return float(np.vdot(errors, errors).real)

    def bounded(self, fit: PassiveFit) -> PassiveFit:
        """Refined under a rising penalty. A passive fit is then scaled to a gain of at most 1."""
        problem = self
        for penalty in (0.1, 0.3, 1.0, 3.0, 10.0):
            problem = replace(problem, penalty=penalty)
            fit = problem.refined(fit)
            peaks = fit.peaks()
            highest = (gains(fit.at(peaks)) / self._bounds(peaks)).max(initial=0)
            tolerance = max(EXACT / 2, 0.1 * np.sqrt(self.misfit(fit) / self.values.size))
            if highest < 1 + (tolerance if self.is_passive else 0.01):
                break
            problem = replace(problem, watched=np.append(problem.watched, peaks))
        return fit.scaled(1 / max(highest + 1e-9, 1)) if self.is_passive else fit

    def _bounds(self, omega: Reals) -> Reals:
        if self.is_passive:
            return np.ones(len(omega))
        bounds = np.maximum(1.2 * gains(self.values) - 0.2, 1)
        outside = np.interp(omega, [0, self.omega[0], 1, 2, 6], [*bounds[[0, 0, -1, -1]], 1])
        inside = (omega >= self.omega[0]) & (omega <= 1)
        return np.asarray(np.where(inside, 2 * bounds.max(), outside))

    def _excess(self, fit: PassiveFit) -> tuple[Reals, Complexes, Reals]:
        """The watched frequencies at which the gain is too high, with the values and the bounds."""
        values, bounds = fit.at(self.watched), self._bounds(self.watched)
        over = gains(values) > bounds
        return self.watched[over], values[over], bounds[over, None]

    def refined(self, fit: PassiveFit, steps: int = 40) -> PassiveFit:
        """By Levenberg and Marquardt on the normal equations, which MINPACK would not form."""
        unknowns, free = self._unknowns(fit)
        fit, damping = self._fit(unknowns), 1e-6
        cost = self._cost(unknowns)
        for _ in range(steps):
            normal, gradient = self._normal_equations(fit, unknowns, free)
            normal += _PULL**2 * np.eye(free.sum())
            gradient += _PULL**2 * unknowns[free]
            scales = np.diag(normal.diagonal() + 1e-6 * np.median(normal.diagonal()))
            while True:
                tried = unknowns.copy()
                tried[free] -= np.linalg.solve(normal + damping * scales, gradient)
                if (lower := self._cost(tried)) < cost:
                    break
                if (damping := 8 * damping) > 1e6:
                    return fit
            unknowns, fit, damping = tried, self._fit(tried), max(damping / 5, 1e-12)
            if cost - lower < 1e-3 * (lower + self.values.size * EXACT**2 / 4):
                break
            cost = lower
        return fit

    def without_weakest(self, fit: PassiveFit) -> PassiveFit:
        """Without the pole whose loss the outputs of the others make up for best."""
        unknowns, free = self._unknowns(fit)
        count, ports = fit.outputs.shape
        owner = np.full((2, count, 1 + 2 * ports), -2)
        owner[:, :, 1 : 1 + ports] = np.arange(count)[:, None]
        owners = np.concatenate([owner.ravel(), np.full(ports**2, -1), np.full(ports, -2)])
        linear = free & (owners > -2)
        normal, _ = self._normal_equations(fit, unknowns, linear)
        covariance = np.linalg.inv(normal + np.diag(1e-11 * normal.diagonal() + _PULL**2))
        blocks = [owners[linear] == pole for pole in range(count)]
        forces = [np.linalg.solve(covariance[b][:, b], unknowns[linear][b]) for b in blocks]
        weakest = np.argmin([f @ unknowns[linear][b] for f, b in zip(forces, blocks, strict=True)])
        unknowns[linear] -= covariance[:, blocks[weakest]] @ forces[weakest]
        fit, kept = self._fit(unknowns), np.arange(count) != weakest
        return replace(
            fit, poles=fit.poles[kept], outputs=fit.outputs[kept], inputs=fit.inputs[kept]
        )

    @property
    def _least_decay(self) -> float:
        """A narrower resonance could hide between two rows."""
        return float(np.diff(self.omega).min() / 4)

    def _unknowns(self, fit: PassiveFit) -> tuple[Reals, Mask]:
        """And which of them may move: a real pole stays real, and one input of each stays 1."""
        decays = np.sqrt(np.maximum(-fit.poles.real - self._least_decay, 1e-12))
        terms = np.column_stack([decays + 1j * fit.poles.imag, fit.outputs, fit.inputs])
        free = np.ones((2, *terms.shape), bool)
        free[1, fit.poles.imag == 0] = False
        free[:, :, -len(fit.lags) :] &= fit.inputs != 1
        others = np.append(fit.direct, np.sqrt(fit.lags))
        moving = np.append(np.ones(fit.direct.size, bool), fit.lags > 0)
        return np.append([terms.real, terms.imag], others), np.append(free, moving)

    def _fit(self, unknowns: Reals) -> PassiveFit:
        ports = self.values.shape[1]
        real, imaginary = unknowns[: -ports * (ports + 1)].reshape(2, -1, 1 + 2 * ports)
        poles = -self._least_decay - real[:, 0] ** 2 + 1j * imaginary[:, 0]
        terms, others = real + 1j * imaginary, unknowns[-ports * (ports + 1) :].reshape(-1, ports)
        outputs, inputs = terms[:, 1 : 1 + ports], terms[:, 1 + ports :]
        return PassiveFit(poles, outputs, inputs, others[:-1], others[-1] ** 2)

    def _cost(self, unknowns: Reals) -> float:
        fit = self._fit(unknowns)
        _, values, bounds = self._excess(fit)
        excess = np.linalg.svd(values, compute_uv=False) - bounds
        penalties = np.append(self.penalty * np.maximum(excess, 0), _PULL * unknowns)
        return self.misfit(fit) + float(penalties @ penalties)

    def _normal_equations(
        self, fit: PassiveFit, unknowns: Reals, free: Mask
    ) -> tuple[Reals, Reals]:
        """JᵀJ and Jᵀr, for the residuals r and their Jacobian J over the free unknowns."""
        errors = (fit.at(self.omega) - self.values) * self.precision[:, None, None]
        residuals = np.moveaxis(errors, 0, -1).ravel().view(float)
        jacobian = _jacobian(fit, unknowns, free, self.omega, self.precision).view(float)
        jacobian = jacobian.reshape(len(jacobian), -1)
        omega, values, bounds = self._excess(fit)
        left, singular, right = np.linalg.svd(values)
        derivatives, over = _jacobian(fit, unknowns, free, omega, self.penalty), singular > bounds
        rising = np.einsum(
            "uijf,fijk->ufk", derivatives, (left[:, :, None] * right.mT[:, None]).conj()
        )
        rising, excess = rising.real[:, over], self.penalty * (singular - bounds)[over]
        return jacobian @ jacobian.T + rising @ rising.T, jacobian @ residuals + rising @ excess


def _jacobian(
    fit: PassiveFit, unknowns: Reals, free: Mask, omega: Reals, weights: Reals | float
) -> Complexes:
    """The weighted derivatives of the fit's values: [free unknowns, ports, ports, frequencies]."""
    count, ports = fit.outputs.shape
    eye, width = np.eye(ports), 1 + 2 * ports
    # Each unknown of a pole multiplies a constant matrix, and 1/(x - pole) or its square.
    of_pole = np.einsum("ki,kj->kij", fit.outputs, fit.inputs)[:, None]
    of_outputs = np.einsum("ni,kj->knij", eye, fit.inputs)
    of_inputs = np.einsum("ki,nj->knij", fit.outputs, eye)
    matrices = np.multiply.outer([1, 1j], np.concatenate([of_pole, of_outputs, of_inputs], axis=1))
    matrices[0, :, 0] *= -2 * unknowns[: count * width : width, None, None]
    chosen = free[: 2 * count * width].reshape(2, count, width)
    _, pole, place = chosen.nonzero()
    simple = 1 / (1j * omega - np.column_stack([fit.poles, fit.poles.conj()])[..., None])
    functions = np.concatenate([simple, simple * simple])[pole + count * (place == 0)]
    both = np.stack([matrices[chosen], matrices[chosen].conj()], axis=-1)

    turns, values = (
        np.moveaxis(each, 0, -1) * weights for each in (fit.turns(omega), fit.at(omega))
    )
    of_direct = np.eye(ports**2).reshape(-1, ports, ports, 1) * turns
    paths = (eye[:, :, None] + eye[:, None]) * unknowns[-ports:, None, None]
    others = np.concatenate([of_direct, -2j * paths[..., None] * omega * values])
    derivatives = np.empty((free.sum(), *turns.shape), complex)
    np.matmul(both, functions[:, None], out=derivatives[: len(both)])
    derivatives[: len(both)] *= turns
    derivatives[len(both) :] = others[free[chosen.size :]]
    return derivatives
