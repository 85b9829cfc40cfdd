"""Whether an oscillation lies where its flame model can be trusted."""

import re
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from pydantic import Field

from romflame.arrays import Complexes, Reals
from romflame.flame.describing_function import rough_gains
from romflame.flame.interface import FlameModel
from romflame.flame.kernel import Kernel
from romflame.flame.traits import Traits
from romflame.io import Variable
from romflame.page.tables import Table
from romflame.results.result import Record
from romflame.signals.spectrum import Spectrum

_STRONG_HARMONIC = 0.1


class FlameReport(Record):
    """How one flame's model was run, and how far the run left its coverage."""

    model: str
    """Its name in `[flames]`."""
    path: str
    """What steps it through time: "compiled", "onnxruntime" or "python"."""
    lowest_frequency: float = 0.0
    band: float | None = None
    amplitude_range: tuple[float, float] | None = None
    outside_amplitude_range: float | None = None
    """The share of the run's time in which the amplitude of u lay outside that range."""
    outside_band: float | None = None
    """The share of the variance of u that lay outside the band, when the run ended."""
    facts: dict[str, Any] = Field(default_factory=dict)

    @classmethod
    def of(cls, name: str, traits: Traits, kernel: Kernel, **shares: float | None) -> Self:
        return cls(
            model=name,
            path="compiled" if kernel.compiled else traits.runtime,
            lowest_frequency=traits.lowest_frequency,
            band=traits.band,
            amplitude_range=traits.amplitude_range,
            facts=dict(traits.facts),
            **shares,
        )

    def table(self, element: str) -> Table:
        def percent(share: float | None) -> str | None:
            return None if share is None else f"{100 * share:.3g}%"

        def span(low: float, high: float) -> str:
            return f"{low:.4g} to {high:.4g}"

        rows = [
            ("model", self.model),
            ("path", self.path),
            ("band (Hz)", self.band and span(self.lowest_frequency, self.band)),
            ("variance of u outside the band", percent(self.outside_band)),
            ("amplitude range", self.amplitude_range and span(*self.amplitude_range)),
            ("time outside that range", percent(self.outside_amplitude_range)),
            *((name.replace("_", " "), value) for name, value in self.facts.items()),
        ]
        return Table(f"Flame {element} (SI units)", (), [row for row in rows if row[1] is not None])


def flame_report(
    name: str, traits: Traits, kernel: Kernel, u: Reals, envelope: Reals, dt: float
) -> FlameReport:
    outside_range = outside_band = None
    if traits.amplitude_range and len(envelope):
        low, high = traits.amplitude_range
        outside_range = float(np.mean((envelope < low) | (envelope > high)))
    recent = u[-min(len(u) // 3, 1 << 14) :]
    if traits.band and len(recent) > 16 and recent.std() > 30 * traits.noise_floor + 1e-15:
        spectrum = Spectrum.of(recent, dt)
        frequencies, power = spectrum.frequencies, spectrum.amplitudes**2
        outside = (frequencies > traits.band) | (frequencies < traits.lowest_frequency)
        outside_band = round(float(power[outside].sum() / power.sum()), 6)
    return FlameReport.of(
        name, traits, kernel, outside_amplitude_range=outside_range, outside_band=outside_band
    )


def one_of_each_kind(texts: Sequence[str | None]) -> list[str | None]:
    """The many burners of a ring give warnings that differ in their figures alone."""
    kinds = {re.sub(r"(?<![\w'])\d[\d.]*", "", text): text for text in reversed(texts) if text}
    return [text for text in texts if text in kinds.values()]


def outside_band(name: str, traits: Traits, frequency: float) -> str | None:
    if traits.coverage.amplitudes_at(frequency):
        return None
    return (
        f"{frequency:.5g} Hz lies outside the band of the flame model {name!r}, "
        f"{traits.coverage}, where it cannot be trusted."
    )


def unheard_harmonic(name: str, traits: Traits, frequency: float, u: Sequence[float]) -> str | None:
    """If the flame is forced by a strong harmonic that its model knows nothing of."""
    above = {k: size for k, size in enumerate(u, 1) if k * frequency > (traits.band or np.inf)}
    order = max(above, key=lambda k: above[k], default=1)
    if order == 1 or not traits.has_limits or above[order] < _STRONG_HARMONIC * u[0]:
        return None
    return (
        f"Harmonic {order} of u is {above[order] / u[0]:.0%} of the fundamental, and lies above "
        f"the band of the flame model {name!r}, so the amplitude may be off."
    )


def left_open_by_a_table(growing: Complexes) -> str | None:
    frequencies = [f"{s.imag / (2 * np.pi):.4g}" for s in growing if s.imag > 0]
    if len(frequencies) < 2:
        return None
    return (
        f"The modes at {', '.join(frequencies[:5])} Hz all grow. A describing function says how "
        "the flame answers one tone, and not how tones compete, so any of them may win in the "
        "real burner."
    )


def outside_range(
    name: str, traits: Traits, amplitude: float, frequency: float | None = None
) -> str | None:
    """At this frequency, or else at any."""
    there = None if frequency is None else traits.coverage.amplitudes_at(frequency)
    low, high = there or traits.amplitude_range or (0, np.inf)
    low = 0 if traits.linear else low
    if low * (1 - 1e-6) <= amplitude <= high * (1 + 1e-6):
        return None
    return (
        f"The amplitude {amplitude:.3g} lies outside the range of the flame model {name!r}, "
        f"{low:.3g} to {high:.3g}, so it is extrapolated."
    )


def operating_point(
    models: Sequence[FlameModel], frequency: float | None, amplitude: float | None
) -> dict[str, Variable]:
    """The first flame's describing function around an oscillation, and when that was small."""
    if not (models and frequency):
        return {}
    traits = models[0].traits
    top = max(min(traits.band or np.inf, 3 * frequency), 1.1 * frequency)
    f = np.linspace(top / 45, top, 45)
    amplitude = None if traits.linear else amplitude
    a = np.array([min(0.01, amplitude / 2), amplitude] if amplitude else [0.01])
    dims = ("describing.amplitude", "describing.frequency")
    return {
        dims[0]: Variable(a, dims[:1]),
        dims[1]: Variable(f, dims[1:], "Hz"),
        "describing": Variable(rough_gains(models[0], f, a).T, dims),
    }
