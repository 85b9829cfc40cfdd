"""When a verdict is `undetermined`. Each reason is a sentence that says what would settle it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from romflame.arrays import Reals
from romflame.case.combustor import Combustor, silent_flame
from romflame.flame.describing_function import rough_gains
from romflame.flame.interface import FlameModel
from romflame.freqdomain.eigenproblem import LinearLoop

NEAR_REST = 0.1
"""A model that was forced at this amplitude or less knows the flame at rest."""
_OTHER_VELOCITY = 0.15


def other_velocities(combustor: Combustor) -> Iterator[str]:
    for port, model in zip(combustor.acoustics.flames, combustor.flames, strict=True):
        recorded = model.traits.velocity
        if recorded and port.velocity and abs(port.velocity / recorded - 1) > _OTHER_VELOCITY:
            yield (
                f"The flame model {port.model!r} was recorded at {recorded:.3g} m/s, but "
                f"{port.names[-1]} has {port.velocity:.3g} m/s. Record it at that velocity, or "
                'state among its keys how it scales: scaling = "strouhal", or scaling = "none" '
                "if it holds there as it is."
            )


def unstated_entropy(grows_without: bool, grows_with: bool) -> Iterator[str]:
    """Given whether a mode grows without entropy waves at a choked outlet, and with them."""
    if grows_without != grows_with:
        without, carried = ("unstable", "stable") if grows_without else ("stable", "unstable")
        yield (
            f"The rig is {without} if entropy waves disperse before the choked outlet, and "
            f"{carried} if they reach it. State their share, 0 to 1, as outlet.entropy."
        )


def uncovered_modes(combustor: Combustor, loop: LinearLoop) -> Iterator[str]:
    """Where a plausible gain G at the worst phase would close the loop: |H| G > 1.

    By the small-gain theorem no mode can grow elsewhere, be it acoustic or intrinsic.
    """
    models, top = combustor.flames, combustor.acoustics.max_frequency
    if not any(model.traits.has_limits for model in models):
        return
    spacing = 0.1 / max(combustor.acoustics.slowest_period, 4 / top)
    passive = replace(loop, flames=[silent_flame()] * len(models))
    peaks = passive.spectrum((0, top), (-4 * np.pi * spacing, 1.0))
    distinct = {id(model): model for model in models}
    bands = [band for model in distinct.values() for band in model.traits.coverage.bands]
    common = [*np.outer(bands, (0.999, 1.001)).ravel(), *np.arange(spacing, top, spacing)]
    frequencies = np.array([*peaks.roots.imag / (2 * np.pi), *common])
    each = {key: plausible_gains(model, frequencies) for key, model in distinct.items()}
    loops = loop.by_order or {0: loop}
    gains = np.array([each[id(model)] for model in loops[0].flames]).T
    open_ = (frequencies > combustor.acoustics.min_frequency) & (frequencies <= top)
    open_ &= ~np.isnan(gains).all(axis=1)
    bounds = np.zeros(len(frequencies))
    for order, of_order in loops.items():
        here = open_ & np.r_[peaks.orders == order, np.ones(len(common), bool)]
        if here.any():
            bounds[here] = np.maximum(bounds[here], _gain(of_order, frequencies[here], gains[here]))
    if bounds.max() < 1:
        return
    worst = int(bounds.argmax())
    flame, frequency = int(np.nanargmax(gains[worst])), frequencies[worst]
    name, coverage = combustor.acoustics.flames[flame].model, models[flame].traits.coverage
    missing, remedy = str(coverage), "there"
    if known := coverage.amplitudes_at(frequency):
        missing, remedy = (
            f"amplitudes from {known[0]:.2g}",
            f"at an amplitude of {NEAR_REST:g} or less",
        )
    yield (
        f"A mode near {frequency:.4g} Hz would grow with a plausible gain of "
        f"{gains[worst, flame]:.2g}, and the flame model {name!r} covers only {missing}. "
        f"Forcing the flame {remedy} would settle it: `romflame force --budget SECONDS`, "
        "given this case, designs that run."
    )


def _gain(loop: LinearLoop, frequencies: Reals, gains: Reals) -> Reals:
    """The lower of two bounds on the loop's gain over all phases of the flames.

    Where one of the `gains` is NaN, that flame has its model's own.
    """
    s = 2j * np.pi * frequencies + 1e-6
    roots = np.sqrt(np.where(np.isnan(gains), abs(loop.transfers(s)[:, : gains.shape[1]]), gains))
    loops = roots[:, :, None] * loop.answers_to_flames(s) * roots[:, None]
    by_rows = abs(loops).sum(axis=2).max(axis=1)
    if len(loop.flames) == 1:
        return np.asarray(by_rows)
    return np.asarray(np.minimum(by_rows, np.linalg.norm(loops, 2, axis=(1, 2))))


def plausible_gains(model: FlameModel, frequencies: Reals) -> Reals:
    """The largest gain that the flame may have at rest; NaN where its model knows the response."""
    gains, coverage = np.full(len(frequencies), np.nan), model.traits.coverage
    if not model.traits.has_limits:
        return gains
    known = [coverage.amplitudes_at(frequency) for frequency in frequencies.tolist()]
    smallest = np.array([amplitudes[0] if amplitudes else np.nan for amplitudes in known])
    gains[smallest > NEAR_REST] = _gains_at_rest(model, frequencies[smallest > NEAR_REST])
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
        if amplitude > NEAR_REST:
            found = (1 + amplitude) * rough_gains(model, these, np.array([amplitude]))[:, 0]
        else:
            found = model.transfer(2j * np.pi * these)
        gains[smallest == amplitude] = abs(found)
    return gains
