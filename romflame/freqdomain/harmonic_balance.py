"""Harmonic balance: the periodic u for which uₖ = H(2πi k f) qₖ(u) at every harmonic k."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from romflame.arrays import Complexes, Reals
from romflame.flame.interface import FlameModel
from romflame.freqdomain.devices import driven_ports
from romflame.freqdomain.newton import differences, least_squares, newton
from romflame.freqdomain.system_matrix import AcousticResponse

Periodic = Callable[[Reals, Complexes, int], Complexes]
"""A flame's settled response, as `FlameModel.periodic`."""
_ROUGHNESS = 1e-5


@dataclass(frozen=True, eq=False)
class Orbit:
    frequency: float
    u: Complexes
    """[ports, harmonics], from the mean on."""
    flames: int | None = None
    """How many of the ports count for its amplitude; by default all."""

    @property
    def sizes(self) -> Reals:
        return abs(self.u[: self.flames or None, 1])

    @property
    def amplitude(self) -> float:
        return float(self.sizes.max())

    def with_harmonics(self, count: int) -> "Orbit":
        u = np.zeros((len(self.u), count + 1), complex)
        u[:, : self.u.shape[1]] = self.u[:, : count + 1]
        return replace(self, u=u)

    def is_like(self, other: "Orbit") -> bool:
        """Cycles that differ only by which flame has which amplitude count as one."""
        sizes = np.sort(self.sizes) - np.sort(other.sizes)
        same_size = abs(sizes).max() < 2e-3 * self.amplitude
        return bool(same_size and abs(self.frequency / other.frequency - 1) < 2e-4)


@dataclass(frozen=True, eq=False)
class Balance:
    """The equations near a `start`, with as many harmonics as that has.

    The unknowns are the relative change of frequency, the logarithm of the amplitude at the
    loudest flame, where the phase is 0, and all other harmonics relative to that amplitude.
    """

    acoustics: AcousticResponse
    flames: Sequence[Periodic]
    start: Orbit
    noise: float = 0.0
    feedback: float = 1.0
    """How much of the mean and the higher harmonics of q acts on u."""
    lead: int | None = None
    """The flame whose amplitude is an unknown, if not the loudest."""

    @classmethod
    def near(
        cls, acoustics: AcousticResponse, flames: Sequence[FlameModel], start: Orbit
    ) -> "Balance":
        """With one harmonic in `start` this is the describing-function method, with no mean.

        `start` needs a row for each of the `flames` only: the other ports follow from those.
        """
        models = [*flames, *acoustics.laws]
        u = start.u
        if len(u) < len(models):
            u = np.pad(u, ((0, len(models) - len(u)), (0, 0)))
            frequency, tones = np.array([start.frequency]), start.u[:, None, :2]
            q = [
                flame.periodic(frequency, tone)[0, 1]
                for flame, tone in zip(flames, tones, strict=True)
            ]
            u[len(flames) :, 1] = driven_ports(acoustics, start.frequency, np.array(q))[0][
                len(flames) :
            ]
        noise = max(model.traits.noise_floor for model in models)
        answers, start = (
            [model.periodic for model in flames],
            Orbit(start.frequency, u, len(flames)),
        )
        return cls(acoustics, answers, start, noise, feedback=float(u.shape[1] > 2))

    @property
    def laws(self) -> list[Periodic]:
        """One for each port."""
        return [*self.flames, *(law.periodic for law in self.acoustics.laws)]

    @cached_property
    def _loudest(self) -> int:
        return int(self.start.sizes.argmax()) if self.lead is None else self.lead

    def _flattened(self, harmonics: Complexes) -> Reals:
        """[cases, ports, harmonics] as real numbers, the loudest flame's fundamental first."""
        harmonics = np.roll(harmonics, -self._loudest, axis=1) if self._loudest else harmonics
        waves = np.ascontiguousarray(harmonics[:, :, 1:]).view(float).reshape(len(harmonics), -1)
        return np.hstack([waves, harmonics[:, :, 0].real]) if self.feedback else waves

    def _orbits(self, x: Reals) -> tuple[Reals, Complexes]:
        flames, count = self.start.u.shape
        u = np.zeros((len(x), flames, count), complex)
        waves = 2 * flames * (count - 1)
        u[:, :, 1:] = np.ascontiguousarray(x[:, :waves]).view(complex).reshape(len(x), flames, -1)
        u[:, :, 0] = x[:, waves:] if self.feedback else 0
        u[:, 0, 1] = 1
        u = np.roll(u, self._loudest, axis=1) if self._loudest else u
        u *= np.exp(x[:, 1].clip(-20, 5))[:, None, None]
        return self.start.frequency * (1 + x[:, 0].clip(-0.5, 1)), u

    def heat_release(self, frequency: Reals, u: Complexes, rough: bool = False) -> Complexes:
        """Each port's q, for [cases, ports, harmonics] of u."""
        samples = max(24, 3 * u.shape[2] - 3) if rough else max(64, 8 * (u.shape[2] - 1))
        # Finite differences move one port at a time, and leave the others as in the first case.
        moved = (frequency != frequency[0])[:, None] | (u != u[0]).any(axis=2)
        moved[0] = True
        q = np.empty(u.shape, complex)
        for law in dict.fromkeys(laws := self.laws):
            cases, ports = np.nonzero(moved & [each == law for each in laws])
            q[cases, ports] = law(frequency[cases], u[cases, ports], samples)
        return np.where(moved[..., None], q, q[0])

    def orbit(self, x: Reals) -> Orbit:
        frequency, u = self._orbits(x[None])
        return replace(self.start, frequency=float(frequency[0]), u=u[0])

    def residuals(self, x: Reals, log_scale: Complexes, gains: Reals | None = None) -> Reals:
        """For [cases, unknowns], each with a factor of `gains` on the flames' response."""
        frequency, u = self._orbits(x)
        distinct, position = np.unique(frequency, return_inverse=True)
        log_det, answers = self.acoustics.at_harmonics(distinct, u.shape[2])
        q = self.heat_release(frequency, u)
        q[:, : self.start.flames or None] *= 1 if gains is None else gains[:, None, None]
        q[:, :, np.arange(u.shape[2]) != 1] *= self.feedback
        error = u.copy()
        for case, matrices in enumerate(answers):
            error[position == case] -= (matrices @ q[position == case].T).T
        if len(self.laws) == 1:
            # Times the determinant, a sharp resonance is a smooth zero and not a pole.
            error[:, :, 1:] *= np.exp(log_det - log_scale)[position, None, 1:]
        return self._flattened(error / abs(u[:, self._loudest, 1, None, None]))

    def flat_start(self) -> Reals:
        """The start as unknowns."""
        lead = self.start.u[self._loudest, 1]
        turned = self.start.u * (abs(lead) / lead) ** np.arange(self.start.u.shape[1])
        x = self._flattened(turned[None] / abs(lead))[0]
        x[:2] = 0, np.log(abs(lead))
        return np.asarray(x)

    def unknowns(self) -> tuple[Reals, Reals, Complexes]:
        """The same, with their steps for finite differences, and the residuals' scale."""
        x = self.flat_start()
        log_det, answers = self.acoustics.at_harmonics(self.start.frequency, self.start.u.shape[1])
        log_scale = log_det + np.log1p(abs(answers[..., 0, 0]))
        nudges = np.full(len(x), max(1e-6, np.sqrt(self.noise / np.exp(x[1]))))
        nudges[0] /= 10
        return x, nudges, log_scale

    def _prepared(self) -> tuple[Reals, Callable[[Reals], Reals], Callable[[Reals], Reals]]:
        """The start as unknowns, the residual, and its Jacobian."""
        x, nudges, log_scale = self.unknowns()

        def jacobian(x: Reals) -> Reals:
            return differences(lambda points: self.residuals(points, log_scale), x, nudges)

        return x, lambda x: self.residuals(x[None], log_scale)[0], jacobian

    def solved(self) -> Orbit | None:
        x, residual, jacobian = self._prepared()
        x, error, _ = newton(x, residual, jacobian, 1e-8 + 10 * self.noise / self.start.amplitude)
        # Models that are driven in time, or interpolated, are not smooth to the last digit.
        solved = error < 1e-5 + 30 * self.noise / self.start.amplitude
        within = -0.5 < x[0] < 1 and -16 < x[1] < 5
        rough = _ROUGHNESS * self.orbit(x).amplitude
        if (
            within
            and not solved
            and error < 0.1
            and self.noise < rough / 10
            and self.start.u.shape[1] > 2
        ):
            # A flame with a corner, stepped in time, is rough on a fine scale: look past that.
            return replace(self, start=self.orbit(x), noise=2 * rough).solved()
        return self.orbit(x) if solved and within else None

    def slope(self) -> float:
        """At a solution, the change of growth rate (1/s) with the logarithm of the amplitude."""
        x, _, jacobian = self._prepared()
        matrix = jacobian(x)
        waves = 2 * len(self.laws) * (self.start.u.shape[1] - 1)
        # The equations are analytic in s, so growth acts as frequency does, turned by -90°.
        by_growth = np.zeros(len(x))
        by_growth[:waves] = (-1j * np.ascontiguousarray(matrix[:waves, 0]).view(complex)).view(
            float
        )
        by_amplitude = matrix[:, 1].copy()
        matrix[:, 1] = by_growth
        change = least_squares(matrix, -by_amplitude, 1e-6)[1]
        if len(self.laws) == 1:
            # A resonant harmonic can turn this estimate round. The sign of the Jacobian's own
            # determinant is exact: it changes with each real Floquet exponent that passes 0.
            change *= -np.linalg.slogdet(matrix)[0]
        return float(change * 2 * np.pi * self.start.frequency)


def with_feedback(balance: Balance, harmonics: int) -> Orbit | None:
    """The cycle that a one-harmonic solution becomes when its other harmonics act on u too."""
    orbit, reached, stride = balance.start.with_harmonics(harmonics), 0.0, 1.0
    while reached < 1 and stride > 0.02:
        trial = min(1.0, reached + stride)
        found = replace(balance, start=orbit, feedback=trial).solved()
        if found is None:
            stride /= 3
        else:
            orbit, reached, stride = found, trial, 1.5 * stride
    return orbit if reached == 1 else None
