"""The element `two_port`: a burner, swirler or muffler that is known by its measured matrix."""

from typing import Literal

from romflame.acoustics.elements.interface import Element
from romflame.acoustics.elements.site import Place, Site
from romflame.acoustics.gas import Flow
from romflame.acoustics.jump_conditions import Section, heated_flow, smooth_flow
from romflame.acoustics.measured_matrix import MatrixTable, MeasuredMatrix, power_scales
from romflame.settings import Positive


class TwoPort(MatrixTable, Element):
    """A measured transfer or scattering matrix, which joins the duct before it to the next.

    (p'/ρc, u') after = T (p'/ρc, u') before, each side with its own ρc. The matrix includes the
    change of area. It is fitted by a stable model, which is passive if the table is.
    """

    type: Literal["two_port"] = "two_port"
    temperature: Positive | None = None
    """Of the gas after it, in K, if the matrix was measured across a flame or a heater."""

    def _measured(self, place: Place) -> MeasuredMatrix:
        return place.once(id(self), lambda: MeasuredMatrix.of(self, place.loader.read(self)))

    def mean_flow(self, before: Flow, place: Place) -> Flow:
        top = float(self._measured(place).frequency[-1])
        place.holds_up_to(
            top,
            f"The table of {place.name} ends at {top:.5g} Hz, below run.max_frequency, and is "
            "extrapolated from there.",
        )
        after = smooth_flow(before, place.next_area or before.area)
        return heated_flow(after, after.gas, self.temperature) if self.temperature else after

    def equations(self, before: Section, after: Flow, site: Site) -> Section:
        flow, builder, measured = before.flow, site.builder, self._measured(site)
        fit = measured.fit(flow, after)
        site.report(measured.facts)
        for warning in measured.warnings:
            site.warn(warning)
        site.parts.periods += [1 / fit.resonance] if fit.resonance else []

        # Each side has a wave that runs forward and one that runs back, (p'/ρc ± u')/2.
        head = before.pressure / flow.impedance
        forward, backward = (head + before.velocity) / 2, (head - before.velocity) / 2
        returning = builder.unknown(site.mean_velocity(after))
        inward, outward = power_scales(flow, after)
        arriving = [
            builder.held(builder.delayed(wave * float(scale), float(delay)))
            for wave, scale, delay in zip((forward, returning), inward, fit.delays, strict=True)
        ]
        answers = builder.driven(fit.state_space(), arriving, fit.resonance)
        reflected, passed = (
            builder.held(builder.delayed(wave / float(scale), float(delay)))
            for wave, scale, delay in zip(answers, outward, fit.delays, strict=True)
        )
        builder.require(backward - reflected)
        entropy = before.entropy * (flow.area / after.area)
        return Section(after, (passed + returning) * after.impedance, passed - returning, entropy)
