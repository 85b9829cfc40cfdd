"""Junctions, where passages meet.

A stream that arrives faster than the streams leave slows down first, as in a sudden expansion. All
passages then share one total pressure P' = ρ₀ (p'/ρ̄ + ū u'), and their volume flows V' = ṁ'/ρ₀
add up to zero, where ρ₀ is each one's stagnation density. A passage carries the acoustic energy
P' V', so the sum of that is zero as well: the junction makes none, at any Mach number.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from romflame.acoustics.delay_system import Fluctuation, SystemBuilder
from romflame.acoustics.elements.interface import Element
from romflame.acoustics.elements.site import EntropyWave, Site
from romflame.acoustics.gas import Flow, Gas
from romflame.acoustics.jump_conditions import Section, at_rest, carried
from romflame.acoustics.rig import Expansion, Name


class Junction(Element):
    """A node in a line of elements, at which `[[branches]]` start or end.

    All passages share one total pressure, and their volume flows add up to zero.
    """

    type: Literal["junction"] = "junction"
    name: Name
    """What the keys `from` and `to` of a branch call it."""
    expansion: Expansion | None = None
    """That of the streams that slow down here, in place of `acoustics.expansion`."""

    def equations(self, before: Section, after: Flow, site: Site) -> Section:
        """Never called: the graph cuts its lines at junctions, and joins them with a `Node`."""
        return before


def mixed(streams: Sequence[Flow], shares: Sequence[float]) -> Flow:
    """The gas at rest that these streams mix to, by their shares of the mass flow."""
    rests = [(share, at_rest(flow)) for flow, share in zip(streams, shares, strict=True)]
    if len(rests) == 1:
        return rests[0][1]
    temperature = sum(share * rest.temperature for share, rest in rests)
    for _ in range(8):  # Newton's method on the enthalpy, which is nearly linear
        excess = sum(
            share * (rest.gas.enthalpy(temperature) - rest.gas.enthalpy(rest.temperature))
            for share, rest in rests
        )
        cp = sum(share * rest.gas.cp(temperature) for share, rest in rests)
        temperature -= excess / cp
    gas = streams[0].gas
    if any(flow.gas != gas for flow in streams):
        constant = sum(share * rest.gas.gas_constant for share, rest in rests)
        gas = Gas(gamma=cp / (cp - constant), gas_constant=constant)
    pressure = sum(share * rest.pressure for share, rest in rests)
    return Flow(gas, streams[0].area, pressure, temperature, 0.0)


@dataclass
class Node:
    """The equations of one junction, while the passages that meet there are added."""

    rest: Flow
    total_pressure: Fluctuation
    inflows: list[Fluctuation] = field(default_factory=list)
    entropy: list[EntropyWave] = field(default_factory=list)

    def leave(self, flow: Flow, site: Site) -> Section:
        """The start of a passage that leaves with this mean flow."""
        density = at_rest(flow).density
        volume = site.builder.unknown(site.mean_velocity(flow) * flow.area)
        self.inflows.append(volume * -1)
        return carried(flow, volume * density, self.total_pressure / density, Fluctuation())

    def arrive(self, end: Section, jet_area: float | None, site: Site) -> None:
        """The `end` of a passage, whose jet widens to an area if it slows down here."""
        end = replace(end, entropy=Fluctuation())
        if jet_area:
            end = site.step(end, jet_area, "sudden")
        rest = at_rest(end.flow)
        site.builder.require(end.head * rest.density - self.total_pressure)
        self.inflows.append(end.sound_mass / rest.density)
        if end.flow.velocity:
            # Entropy carries volume on, and so does the mixing of unequal temperatures.
            ratio = self.rest.density / rest.density
            self.entropy += [wave._replace(flux=wave.flux * ratio) for wave in site.entropy]
            if abs(ratio - 1) > 1e-3:
                self.entropy.append(EntropyWave(end.sound_mass * (1 - ratio), site.name))

    def close(self, builder: SystemBuilder) -> None:
        builder.require(Fluctuation().plus(self.inflows))
