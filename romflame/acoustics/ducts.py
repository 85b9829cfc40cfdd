"""From an inlet, a list of elements and an outlet to `Acoustics`."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from romflame.acoustics.chain import Chain, Probe
from romflame.acoustics.elements import Duct, Element, Flame, Heat, Loudspeaker
from romflame.acoustics.ends import Inlet, Outlet
from romflame.acoustics.gas import Gas
from romflame.acoustics.model import Acoustics
from romflame.acoustics.system import Fluctuation, SystemBuilder
from romflame.errors import InputError, choices, located

AnyElement = Annotated[Duct | Flame | Heat | Loudspeaker, Field(discriminator="type")]


def element_names(elements: Sequence[AnyElement]) -> list[str]:
    """Each element's name, or else its type and position."""
    return [element.name or f"{element.type}{i}" for i, element in enumerate(elements)]


def assemble_ducts(
    gas: Gas,
    inlet: Inlet,
    elements: Sequence[AnyElement],
    outlet: Outlet,
    probes: Sequence[Probe] = (),
    cold: bool = False,
) -> Acoustics:
    names = element_names(elements)
    _check_layout(elements, names, probes)
    areas = _next_areas(elements)
    builder = SystemBuilder()
    with located("inlet"):
        flow = inlet.flow(gas, areas[0] or 0.0)
        velocity = flow.velocity or 1.0
        burning = not cold and any(isinstance(element, Flame) for element in elements)
        disturbances = [] if burning else [builder.input()]
        source = Fluctuation(dict.fromkeys(disturbances, flow.impedance * velocity))
        start = inlet.section(builder, flow, source)
    probes = [*probes] or [_default_probe(elements, names)]
    mass_flow = flow.density * velocity * flow.area
    chain = Chain(builder, start, mass_flow, probes, cold, disturbances=disturbances)
    if not flow.velocity:
        chain.warnings.append("There is no mean flow, so probes are scaled as if it were 1 m/s.")
    for element, chain.element, chain.next_area in zip(elements, names, areas[1:], strict=True):
        with located(f"elements.{chain.element}"):
            element.add_to(chain)
    with located("outlet"):
        outlet.close(chain)
    return _finished(chain)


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


def _finished(chain: Chain) -> Acoustics:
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
        max_frequency=min(segment.flow.cut_on for segment in chain.segments),
        slowest_period=2 * sum(equation.delay for equation in system.equations),
        tones=tuple(chain.tones),
        segments=tuple(chain.segments),
        warnings=tuple(chain.warnings),
    )
