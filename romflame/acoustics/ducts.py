"""From an inlet, a list of elements and an outlet to `Acoustics`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Annotated

from pydantic import Field

from romflame.acoustics.chain import Chain, Probe
from romflame.acoustics.dampers import Helmholtz, Orifice, QuarterWave
from romflame.acoustics.delay_system import Fluctuation, SystemBuilder
from romflame.acoustics.elements import Cone, Duct, Element, Flame, Heat, Loudspeaker
from romflame.acoustics.ends import Inlet, Outlet
from romflame.acoustics.gas import Gas
from romflame.acoustics.measured import Measurement
from romflame.acoustics.model import Acoustics
from romflame.acoustics.rig import Ducts
from romflame.errors import InputError, choices, located

AnyElement = Annotated[
    Duct | Cone | Flame | Heat | Orifice | Helmholtz | QuarterWave | Loudspeaker,
    Field(discriminator="type"),
]


def element_names(elements: Sequence[AnyElement]) -> list[str]:
    """Each element's name, or else its type and position."""
    return [element.name or f"{element.type}{i}" for i, element in enumerate(elements)]


@dataclass(frozen=True)
class Network:
    """The tables of a case that describe ducts, and the `measured` ends, by key."""

    switches: Ducts
    gas: Gas
    inlet: Inlet
    elements: Sequence[AnyElement]
    outlet: Outlet
    probes: Sequence[Probe]
    measured: Mapping[str, Measurement]

    def assembled(self, max_frequency: float | None) -> Acoustics:
        _check_layout(self.elements, element_names(self.elements), self.probes)
        compact = takewhile(lambda element: not element.inlet_area, self.elements)
        if self.inlet.reflection in ("closed", 1.0) and any(
            isinstance(e, Orifice) for e in compact
        ):
            raise InputError("elements: expected a duct between a closed inlet and an orifice")
        chain = self._chain(max_frequency)
        tops = [float(table.frequency[-1]) for table in self.measured.values()]
        limit = max_frequency or min([chain.cut_on, *tops])
        if chain.is_draft:
            chain = self._chain(limit)
        facts: dict[str, object] = {}
        for key, table in self.measured.items():
            facts |= {f"{key}_{name}": value for name, value in table.facts.items()}
            chain.warnings += table.warnings
            if limit > table.frequency[-1]:
                chain.warnings.append(
                    f"The {key}'s table ends at {table.frequency[-1]:.5g} Hz, below "
                    "run.max_frequency, and is extrapolated from there."
                )
        return replace(_finished(chain, limit), facts=facts)

    def _chain(self, max_frequency: float | None) -> Chain:
        elements, builder = self.elements, SystemBuilder()
        names, areas = element_names(elements), _next_areas(elements)
        with located("inlet"):
            flow = self.inlet.flow(self.gas, areas[0] or 0.0)
            velocity = flow.velocity or 1.0
            burning = not self.switches.cold and any(isinstance(e, Flame) for e in elements)
            kicks = [] if burning else [builder.input()]
            source = Fluctuation(dict.fromkeys(kicks, flow.impedance * velocity))
            start = self.inlet.section(builder, flow, source, self.measured.get("inlet"))
        probes = [*self.probes] or [_default_probe(elements, names)]
        mass_flow = flow.density * velocity * flow.area
        chain = Chain(builder, start, mass_flow, probes, self.switches, max_frequency)
        chain.disturbances += kicks
        if not flow.velocity:
            chain.warnings.append(
                "There is no mean flow, so probes are scaled as if it were 1 m/s."
            )
        for element, chain.element, chain.next_area in zip(elements, names, areas[1:], strict=True):
            with located(f"elements.{chain.element}"):
                element.add_to(chain)
            if not (element.inlet_area or isinstance(element, Flame)):
                chain.fittings[chain.element] = chain.x
        with located("outlet"):
            self.outlet.close(chain, self.measured.get("outlet"))
        if flow.temperature < 70 or flow.pressure < 1000 or chain.x > 50:
            chain.warnings.append(
                f"The inlet is at {flow.temperature:g} K and {flow.pressure:g} Pa, and the rig is "
                f"{chain.x:.4g} m long. Check the units."
            )
        return chain


def _next_areas(elements: Sequence[Element]) -> list[float | None]:
    """For each position in the list, and its end, the first area from there on."""
    areas: list[float | None] = [None]
    for element in reversed(elements):
        areas.append(element.inlet_area or areas[-1])
    return areas[::-1]


def _check_layout(elements: Sequence[Element], names: list[str], probes: Sequence[Probe]) -> None:
    for key, used in (("elements", names), ("probes", [probe.name for probe in probes])):
        if repeated := [name for name, count in Counter(used).items() if count > 1]:
            raise InputError(f"{key}: expected different names, found {repeated[0]!r} twice")
    ducts = [name for name, element in zip(names, elements, strict=True) if element.inlet_area]
    if not ducts:
        raise InputError("elements: expected at least one duct, found none")
    for probe in probes:
        if probe.element is not None and probe.element not in ducts:
            raise InputError(
                f"probes.{probe.name}.element: no duct is named {probe.element!r}; "
                + choices(probe.element, ducts)
            )


def _default_probe(elements: Sequence[Element], names: list[str]) -> Probe:
    """The pressure at the first flame, or else at a place that is no node of any low mode."""
    lengths = [getattr(element, "length", 0.0) if element.inlet_area else 0 for element in elements]
    flames = [i for i, element in enumerate(elements) if isinstance(element, Flame)]
    if flames:
        return Probe(name="p", x=sum(lengths[: flames[0]]))
    longest = lengths.index(max(lengths))
    return Probe(name="p", element=names[longest], x=0.382 * lengths[longest])


def _finished(chain: Chain, max_frequency: float) -> Acoustics:
    for probe in chain.probes:
        if probe.name not in chain.sensors:
            length = sum(s.length for s in chain.segments if probe.element in (None, s.element))
            raise InputError(
                f"probes.{probe.name}.x: expected at most {length:g} m, the length of "
                f"{probe.element or 'the combustor'}, found {probe.x:g}"
            )
    system = chain.builder.finished()
    return Acoustics(
        system=system,
        flames=tuple(chain.flames),
        sensors=tuple(chain.sensors[probe.name] for probe in chain.probes),
        disturbances=tuple(chain.disturbances),
        max_frequency=max_frequency,
        slowest_period=max([2 * sum(each.delay for each in system.equations), *chain.periods]),
        fittings=chain.fittings,
        tones=tuple(chain.tones),
        segments=tuple(chain.segments),
        warnings=tuple(chain.warnings),
        min_frequency=chain.min_frequency,
    )
