"""Loudspeakers: tones, and active control."""

from dataclasses import replace
from typing import Literal, Self

from pydantic import model_validator

from romflame.acoustics.delay_system import Fluctuation
from romflame.acoustics.elements.interface import Element
from romflame.acoustics.elements.site import Site
from romflame.acoustics.gas import Flow
from romflame.acoustics.jump_conditions import Section
from romflame.acoustics.model import Tone, in_sector
from romflame.acoustics.probes import Probe
from romflame.errors import InputError, choices
from romflame.settings import Delay, NonNegative, Positive, Settings
from romflame.signals.rational import Rational


class Controller(Settings):
    """Feeds a loudspeaker from a probe: u' = clip(gain × filter(s) × exp(-s delay) × signal)."""

    probe: str
    """The name of the probe. In a ring it is that of the loudspeaker's own sector."""
    gain: float
    """In m/s per unit of the probe's signal, which is Pa or m/s."""
    delay: Delay = 0.0
    """In s."""
    filter: Rational = Rational(numerator=(1.0,))
    """A stable filter, such as a band-pass or the loudspeaker's own response."""
    limit: Positive | None = None
    """The largest velocity that the loudspeaker can add, in m/s."""

    def output(self, mean_velocity: float, site: Site) -> Fluctuation:
        """Return the velocity that it adds, in a duct with this `mean_velocity` in m/s."""
        probes = {point.name: point for point in site.readings if isinstance(point, Probe)}
        if self.probe not in probes:
            found = f"found {self.probe!r}; {choices(self.probe, probes)}"
            raise InputError(f"input.probe: expected the name of a probe, {found}")
        probe = probes[self.probe]
        # This is the flame type `transfer`, whose delay also keeps it quiet above the limit.
        law = {"type": "transfer", **dict(self.filter), "delay": self.delay + self.filter.delay}
        if self.limit:
            law |= {"saturation": self.limit / mean_velocity, "saturation_law": "clip"}
        scale = self.gain / mean_velocity
        q = site.port(site.loader.flame(law), lambda: site.readings[probe].absolute(probe) * scale)
        return q * mean_velocity


class Loudspeaker(Element):
    """A compact source that adds to the acoustic velocity: a tone, a controller's signal, or both.

    The tone is amplitude × sin(2π frequency t).
    """

    type: Literal["loudspeaker"] = "loudspeaker"
    frequency: Positive | None = None
    """Of the tone, in Hz."""
    amplitude: NonNegative | None = None
    """Of the tone, in m/s."""
    start: NonNegative = 0.0
    """When the tone sets in, in s."""
    stop: Positive | None = None
    """When the tone ends, in s; by default never."""
    input: Controller | Literal["external"] | None = None
    """A controller; or "external", which makes the loudspeaker an input of `AcousticStepper`."""

    @model_validator(mode="after")
    def _has_a_signal(self) -> Self:
        missing = [key for key in ("frequency", "amplitude") if getattr(self, key) is None]
        if missing and not (self.input and len(missing) == 2):
            raise ValueError(
                f"expected frequency and amplitude, or input, found no {' or '.join(missing)}"
            )
        return self

    def equations(self, before: Section, after: Flow, site: Site) -> Section:
        if self.stop is not None and self.stop <= self.start:
            raise InputError(f"stop: expected a time after start, found {self.stop:g}")
        added = Fluctuation()
        if self.frequency:
            signal = site.builder.input()
            tone = Tone(signal, self.frequency, self.amplitude or 0.0, self.start, self.stop)
            site.parts.tones.append(tone)
            added += Fluctuation({signal: 1.0})
        if isinstance(self.input, Controller):
            added += self.input.output(site.mean_velocity(after), site)
            site.record("velocity", added, "m/s")
        elif self.input:
            signal = site.builder.input()
            site.parts.controls[f"{in_sector(site.name, site.sector)}.velocity"] = signal
            added += Fluctuation({signal: 1.0})
        return replace(before, velocity=before.velocity + added)
