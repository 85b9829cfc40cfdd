"""A model's describing function and higher harmonics, beside what they should be."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from romflame.arrays import Complexes, Reals
from romflame.errors import InputError
from romflame.flame.describing_function import forced_harmonics
from romflame.flame.interface import FlameModel
from romflame.io import Variable
from romflame.learning.records import FlameRecord
from romflame.results.result import Record
from romflame.signals.spectrum import Spectrum

HARMONICS = 3
_FREQUENCIES, _AMPLITUDES = 40, 4


class ComparedPoint(Record):
    """The answer to one sine, by the model and by a reference flame or record."""

    frequency: float
    """In Hz."""
    amplitude: float
    """The peak of u."""
    gain: float
    """The model's |q₁| over the amplitude."""
    phase: float
    """The model's phase of q₁, in rad."""
    harmonics: tuple[float, ...]
    """Amplitudes of q, the fundamental first."""
    reference_gain: float
    """The reference's gain."""
    reference_phase: float
    """The reference's phase, in rad."""
    reference_harmonics: tuple[float, ...]
    """The reference's amplitudes of q."""


class Describing(Record):
    """Checks of a model's transfer function (FTF) and describing function (FDF)."""

    low_frequency_gain: float
    """The gain at rest, at 0 Hz."""
    gain_inside_band: float
    """The largest gain at rest within the band."""
    gain_outside_band: float
    """The largest gain at rest, from 1.2 to 6 times the band."""
    change_to_rest: float
    """How far the response at rest is from that at the weakest forcing, as a share of its rms."""
    comparison: tuple[ComparedPoint, ...] = ()
    """The points at which `[compare]` gives a reference."""
    comparison_error: float | None = None
    """The rms error of the complex gain at those points, over the reference's rms gain."""


@dataclass(frozen=True, eq=False)
class Sine:
    """The harmonics of q for u = amplitude × cos(2π frequency t)."""

    frequency: float
    amplitude: float
    q: Complexes


def describe(
    flame: FlameModel,
    band: float,
    covered: tuple[float, float],
    reference: FlameModel | None,
    sines: Sequence[Sine],
) -> tuple[Describing, dict[str, Variable]]:
    frequency, amplitude = _grid(band, covered, reference)
    q = forced_harmonics(flame, frequency, amplitude, HARMONICS)
    pairs = [(sine, _answer(flame, sine)) for sine in sines]
    if reference:
        wanted = forced_harmonics(reference, frequency, amplitude, HARMONICS)
        for (i, a), (j, f) in product(enumerate(amplitude), enumerate(frequency)):
            pairs.append((Sine(float(f), float(a), wanted[i, j]), q[i, j]))
    errors = [abs(got[0] - sine.q[0]) / sine.amplitude for sine, got in pairs]
    gains = [abs(sine.q[0]) / sine.amplitude for sine, _ in pairs]
    wide = np.linspace(0, 6 * band, 601)
    linear = abs(flame.transfer(2j * np.pi * wide))
    weakest = forced_harmonics(flame, frequency, np.array([max(covered[0], 1e-3)]), 1)[0, :, 0]
    at_rest = flame.transfer(2j * np.pi * frequency) * max(covered[0], 1e-3)
    describing = Describing(
        low_frequency_gain=linear[0],
        gain_inside_band=linear[wide <= band].max(),
        gain_outside_band=linear[wide >= 1.2 * band].max(),
        change_to_rest=_relative(at_rest - weakest, weakest),
        comparison=tuple(_compared(sine, got) for sine, got in pairs),
        comparison_error=_relative(np.array(errors), np.array(gains)) if pairs else None,
    )
    return describing, {
        "frequency": Variable(frequency, ("frequency",), "Hz"),
        "amplitude": Variable(amplitude, ("amplitude",)),
        "harmonic": Variable(np.arange(1, HARMONICS + 1), ("harmonic",)),
        "harmonics": Variable(q, ("amplitude", "frequency", "harmonic")),
        "rest.frequency": Variable(wide, ("rest.frequency",), "Hz"),
        "rest.gain": Variable(linear, ("rest.frequency",)),
    }


def _answer(flame: FlameModel, sine: Sine) -> Complexes:
    frequency, amplitude = np.array([sine.frequency]), np.array([sine.amplitude])
    return forced_harmonics(flame, frequency, amplitude, HARMONICS).ravel()


def _relative(error: Complexes | Reals, size: Complexes | Reals) -> float:
    return float(np.linalg.norm(error) / (np.linalg.norm(size) + 1e-300))


def _grid(
    band: float, covered: tuple[float, float], reference: FlameModel | None
) -> tuple[Reals, Reals]:
    """What the records cover, and the reference flame too."""
    lowest, (weakest, strongest) = (
        band / _FREQUENCIES,
        (max(covered[0], covered[1] / 50), covered[1]),
    )
    if reference:
        traits = reference.traits
        lowest, band = max(lowest, traits.lowest_frequency), min(band, traits.band or band)
        low, high = traits.amplitude_range or (0, np.inf)
        # A table at other amplitudes than the records' is still compared at its own.
        weakest, strongest = np.clip([weakest, strongest], low, high)
        if lowest >= band:
            raise InputError(f"compare.flame: starts at {lowest:g} Hz, above the records' band")
    amplitudes = np.linspace(weakest, strongest, _AMPLITUDES)
    rounded = np.array([float(f"{each:.3g}") for each in amplitudes])
    return np.linspace(lowest, band, _FREQUENCIES), np.unique(rounded)


def _compared(sine: Sine, q: Complexes) -> ComparedPoint:
    return ComparedPoint(
        frequency=sine.frequency,
        amplitude=sine.amplitude,
        gain=abs(q[0]) / sine.amplitude,
        phase=np.angle(q[0]),
        harmonics=abs(q).tolist(),
        reference_gain=abs(sine.q[0]) / sine.amplitude,
        reference_phase=np.angle(sine.q[0]),
        reference_harmonics=abs(sine.q).tolist(),
    )


def measured_sine(recording: FlameRecord, settling: float) -> Sine:
    """By least squares, which needs no whole number of periods, after `settling` seconds."""
    from scipy.optimize import minimize_scalar

    first = min(round(settling / recording.dt), len(recording.u) // 2)
    signals = np.column_stack([recording.u, recording.q])[first:]
    time = np.arange(len(signals)) * recording.dt

    def fitted(frequency: float, count: int) -> tuple[Complexes, float]:
        turning = np.exp(2j * np.pi * frequency * np.outer(time, np.arange(1, count + 1)))
        basis = np.column_stack([turning.real, -turning.imag, np.ones(len(time))])
        parts = np.linalg.lstsq(basis, signals)[0]
        return parts[:count] + 1j * parts[count:-1], float(
            np.var(basis @ parts[:, 0] - signals[:, 0])
        )

    spectrum = Spectrum.of(signals[:, 0], recording.dt)
    near = spectrum.frequencies[spectrum.amplitudes.argmax()]
    bounds = near + np.array([-0.7, 0.7]) * spectrum.resolution
    frequency = float(minimize_scalar(lambda f: fitted(f, 1)[1], bounds=bounds).x)
    share = 1 - fitted(frequency, 1)[1] / signals[:, 0].var()
    if share < 0.9 or frequency * time[-1] < 1.5 or frequency * recording.dt > 0.5 / HARMONICS:
        raise InputError(
            f"{recording.place}: expected u to be one sine, with over {2 * HARMONICS} samples to a "
            f"period, and two periods once the flame has settled; found {share:.0%} of its "
            f"variance at {frequency:.4g} Hz, over {frequency * time[-1]:.3g} periods"
        )
    u, q = fitted(frequency, min(2 * HARMONICS, int(0.5 / (frequency * recording.dt))))[0].T
    shift = np.exp(-1j * np.angle(u[0]) * np.arange(1, HARMONICS + 1))
    return Sine(frequency, float(abs(u[0])), q[:HARMONICS] * shift)
