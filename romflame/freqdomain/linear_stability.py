"""A combustor at rest: its leading mode, and whether its inputs can decide that it is stable."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from romflame.arrays import Complexes, Reals
from romflame.case.combustor import Combustor, silent_flame
from romflame.flame.describing_function import rough_gains
from romflame.flame.interface import FlameModel
from romflame.freqdomain.eigenproblem import LinearLoop

NEUTRAL = 1e-5
"""A growth rate below this, per period, is rounding in a rig without loss."""
_DEEPEST = 300.0
"""The decay in 1/s down to which modes are looked for, unless there is none."""
_NEAR_REST = 0.1
"""A model that was forced at this amplitude or less knows the flame at rest."""
_OTHER_VELOCITY = 0.15


@dataclass(frozen=True)
class LinearStability:
    combustor: Combustor

    @cached_property
    def loop(self) -> LinearLoop:
        return LinearLoop.of(self.combustor)

    @cached_property
    def growing(self) -> Complexes:
        roots = self.loop.growing(self.combustor.acoustics.max_frequency)
        return np.asarray(roots[roots.real > np.maximum(NEUTRAL * roots.imag / (2 * np.pi), 1e-4)])

    @cached_property
    def modes(self) -> Complexes:
        """Those that grow, and those that oscillate and are not strongly damped."""
        top, loop = self.combustor.acoustics.max_frequency, self.loop
        for depth in np.minimum(_DEEPEST * np.array([1, 4, 16]), 30 / loop.longest_delay):
            roots = loop.of_the_rig(loop.eigenvalues((0, top), (-depth, 1 + NEUTRAL * top)))
            known = abs(roots[:, None] - self.growing).min(axis=1, initial=np.inf) < 1e-3
            roots = np.append(roots[(roots.imag > 0) & ~known], self.growing)
            if len(roots):
                break
        return np.asarray(roots[np.argsort(roots.imag)])

    @property
    def leader(self) -> complex | None:
        """The fastest growing or least damped mode; of equals, the lowest."""
        roots = self.growing if len(self.growing) else self.modes
        return (
            complex(roots[np.argmax(roots.real > roots.real.max() - 1e-6)]) if len(roots) else None
        )

    def doubts(self, stable: bool) -> list[str]:
        """Why the verdict is undetermined, each with what would settle it.

        Unlike an oscillation, `stable` is a claim about every mode.
        """
        found = [*self._other_velocities(), *self._entropy()]
        return found or (list(self._uncovered_modes()) if stable else [])

    def _other_velocities(self) -> Iterator[str]:
        for port, model in zip(self.combustor.acoustics.flames, self.combustor.flames, strict=True):
            recorded = model.traits.velocity
            if recorded and port.velocity and abs(port.velocity / recorded - 1) > _OTHER_VELOCITY:
                yield (
                    f"The flame model {port.model!r} was recorded at {recorded:.3g} m/s, but "
                    f"{port.name} has {port.velocity:.3g} m/s. Record it at that velocity, or "
                    'state scaling = "none" among its keys if it holds there as it is.'
                )

    def _entropy(self) -> Iterator[str]:
        if (acoustics := self.combustor.with_entropy) is None:
            return
        other = LinearStability(replace(self.combustor, acoustics=acoustics))
        if bool(len(other.growing)) != bool(len(self.growing)):
            without, carried = (
                ("unstable", "stable") if len(self.growing) else ("stable", "unstable")
            )
            yield (
                f"The rig is {without} if entropy waves disperse before the choked outlet, and "
                f"{carried} if they reach it. State their share, 0 to 1, as outlet.entropy."
            )

    def _uncovered_modes(self) -> Iterator[str]:
        """Where a plausible gain G at the worst phase would close the loop: |H| G > 1.

        By the small-gain theorem no mode can grow elsewhere, be it acoustic or intrinsic.
        """
        models, top = self.combustor.flames, self.combustor.acoustics.max_frequency
        if not any(model.traits.has_limits for model in models):
            return
        passive = replace(self.loop, flames=[silent_flame()] * len(models))
        spacing = 0.1 / max(self.combustor.acoustics.slowest_period, 4 / top)
        peaks = passive.eigenvalues((0, top), (-4 * np.pi * spacing, 1.0)).imag / (2 * np.pi)
        edges = [
            edge * side
            for m in models
            for band in m.traits.coverage.bands
            for edge in band
            for side in (0.999, 1.001)
        ]
        frequencies = np.array([*peaks, *edges, *np.arange(spacing, top, spacing)])
        frequencies = frequencies[
            (frequencies > self.combustor.acoustics.min_frequency) & (frequencies <= top)
        ]
        distinct = {id(model): model for model in models}
        each = {key: plausible_gains(model, frequencies) for key, model in distinct.items()}
        gains = np.array([each[id(model)] for model in models]).T
        open_ = ~np.isnan(gains).all(axis=1)
        if not open_.any():
            return
        s, gains = 2j * np.pi * frequencies[open_] + 1e-6, gains[open_]
        roots = np.sqrt(np.where(np.isnan(gains), abs(self.loop.transfers(s)), gains))
        loops = roots[:, :, None] * self.loop.acoustics.at(s)[1] * roots[:, None]
        # Two bounds on the loop's gain over all phases of the flames, of which the lower counts.
        bounds = np.minimum(
            abs(loops).sum(axis=2).max(axis=1), np.linalg.norm(loops, 2, axis=(1, 2))
        )
        if bounds.max() < 1:
            return
        worst = int(bounds.argmax())
        flame, frequency = int(np.nanargmax(gains[worst])), frequencies[open_][worst]
        name, coverage = self.combustor.acoustics.flames[flame].model, models[flame].traits.coverage
        missing, remedy = str(coverage), "there"
        if known := coverage.amplitudes_at(frequency):
            missing, remedy = (
                f"amplitudes from {known[0]:.2g}",
                f"at an amplitude of {_NEAR_REST:g} or less",
            )
        yield (
            f"A mode near {frequency:.4g} Hz would grow with a plausible gain of "
            f"{gains[worst, flame]:.2g}, and the flame model {name!r} covers only {missing}. "
            f"Forcing the flame {remedy} would settle it: see `romflame force`."
        )


def plausible_gains(model: FlameModel, frequencies: Reals) -> Reals:
    """The largest gain that the flame may have at rest; NaN where its model knows the response."""
    gains, coverage = np.full(len(frequencies), np.nan), model.traits.coverage
    if not model.traits.has_limits:
        return gains
    known = [coverage.amplitudes_at(frequency) for frequency in frequencies.tolist()]
    smallest = np.array([amplitudes[0] if amplitudes else np.nan for amplitudes in known])
    gains[smallest > _NEAR_REST] = _gains_at_rest(model, frequencies[smallest > _NEAR_REST])
    lows, highs = np.array(coverage.bands).reshape(-1, 2).T
    for below, above in zip([0.0, *highs], [*lows, np.inf], strict=True):
        inside = np.isnan(smallest) & (frequencies >= below) & (frequencies <= above)
        if not inside.any():
            continue
        if below and np.isinf(above):
            # Kinematic flames fall no faster than 1/f, and the last point may lie in a notch.
            edge = np.linspace(max(0.7 * below, lows[-1]), below, 7)
            gains[inside] = (_gains_at_rest(model, edge) * edge).max() / frequencies[inside]
        else:
            edges = np.array([each for each in (below, above) if 0 < each < np.inf])
            gains[inside] = _gains_at_rest(model, edges).max(initial=0 if below else 1)
    return gains


def _gains_at_rest(model: FlameModel, frequencies: Reals) -> Reals:
    """At the smallest amplitude A that is covered; times 1 + A if that is not near rest."""
    covered = (model.traits.coverage.amplitudes_at(f) or (0, 0) for f in frequencies.tolist())
    smallest = np.array([amplitudes[0] for amplitudes in covered])
    gains = np.empty(len(frequencies))
    for amplitude in np.unique(smallest):
        these = frequencies[smallest == amplitude]
        if amplitude > _NEAR_REST:
            found = (1 + amplitude) * rough_gains(model, these, np.array([amplitude]))[:, 0]
        else:
            found = model.transfer(2j * np.pi * these)
        gains[smallest == amplitude] = abs(found)
    return gains
