"""Whether some other mode grows on top of a limit cycle."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from romflame.analysis.balance import Balance, Orbit
from romflame.analysis.linear import LinearLoop
from romflame.analysis.roots import Box, Roots
from romflame.arrays import Complexes
from romflame.flame.history import HistoryFlame
from romflame.flame.kernel import Kernel, Runner
from romflame.flame.model import FlameModel
from romflame.signals.periodic import waveform_at

_PHASES = 16


def small_signal(
    model: FlameModel, kernel: Kernel, dt: float, frequency: float, u: Complexes
) -> FlameModel:
    """The linear flame that a faint signal meets while the model is driven by a cycle.

    It is the impulse response, averaged over the phase of the cycle at which the impulse comes.
    """
    if model.traits.linear:
        return model
    length, period = ceil(model.traits.memory / dt) + 8, 1 / (frequency * dt)
    starts = length + np.rint(period * np.arange(_PHASES + 1) / _PHASES).astype(int)
    cycle = waveform_at(u, 2 * np.pi / period * np.arange(starts[-1] + length))
    runner, total = Runner([kernel]), np.zeros(length)
    undisturbed = runner.drive(cycle)
    runner.state[:] = 0
    height = 0.01 * abs(u[1]) + 1e4 * model.traits.noise_floor
    for phase, (done, start) in enumerate(zip([0, *starts], starts[:-1], strict=False)):
        runner.drive(cycle[done:start])
        saved, disturbed = runner.state.copy(), cycle[start : start + length].copy()
        disturbed[0] += (impulse := height * (-1) ** phase)
        total += (runner.drive(disturbed) - undisturbed[start : start + length]) / impulse
        runner.state[:] = saved
    remaining = np.cumsum(abs(total[::-1]))[::-1]
    return HistoryFlame.fir(total[: max(2, np.sum(remaining > 1e-3 * remaining[0]))] / _PHASES, dt)


@dataclass(frozen=True)
class Rivals:
    """The modes that grow beside a cycle, as s = growth rate + 2πi frequency."""

    balance: Balance
    kernels: list[Kernel]
    models: list[FlameModel]
    dt: float
    max_frequency: float

    def growing(self) -> Complexes:
        orbit = self.balance.start
        flames = [
            small_signal(model, kernel, self.dt, orbit.frequency, u)
            for model, kernel, u in zip(self.models, self.kernels, orbit.u, strict=True)
        ]
        omega = 2 * np.pi * orbit.frequency
        roots = LinearLoop(self.balance.acoustics, flames).growing(self.max_frequency, 1e-5 * omega)
        # At the cycle's own frequency the phase matters, which the average has lost.
        apart = roots[abs(roots.imag - omega) > 0.02 * omega]
        return apart if len(flames) == 1 else np.append(apart, self._partners(orbit))

    def _partners(self, orbit: Orbit) -> Complexes:
        """Slow changes of the fundamental's shape, as from standing to spinning in an annulus."""
        omega, fundamental = 2 * np.pi * orbit.frequency, np.arange(orbit.u.shape[1]) == 1
        nudge = 1e-3 * orbit.amplitude
        nudged = orbit.u + nudge * np.array([1, -1, 1j, -1j])[:, None, None] * fundamental
        q = self.balance.heat_release(np.full(4, orbit.frequency), nudged)[:, :, 1] / (2 * nudge)
        # δq = direct δu + mirrored conj(δu)
        along, across = q[0] - q[1], 1j * (q[2] - q[3])
        direct, mirrored = (along - across) / 2, (along + across) / 2

        def log_determinant(rate: Complexes) -> Complexes:
            log_up, up = self.balance.acoustics.at(rate + 1j * omega)
            log_down, down = self.balance.acoustics.at(rate - 1j * omega)
            loop = np.block(
                [[up * direct, up * mirrored], [down * mirrored.conj(), down * direct.conj()]]
            )
            sign, size = np.linalg.slogdet(np.eye(loop.shape[-1]) - loop)
            return np.asarray(log_up + log_down + size + np.log(sign))

        box = Box(omega * (5e-5 - 0.02j), omega * (0.3 + 0.02j))
        rates = Roots(log_determinant, 0.01 * omega).find(box)
        return np.asarray(rates[rates.real > box.low.real] + 1j * omega)
