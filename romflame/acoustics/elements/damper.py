"""Orifices and resonators, which damp by the jets that their holes shed.

Each changes only one of the two factors of the energy flux, by an impedance that absorbs, so that
none can feed an oscillation at any Mach number.
"""

from abc import abstractmethod
from math import pi, sqrt
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from romflame.acoustics.delay_system import Fluctuation
from romflame.acoustics.elements.interface import Bore, Element
from romflame.acoustics.elements.jet import excess_loss
from romflame.acoustics.elements.site import Place, Site
from romflame.acoustics.gas import Flow
from romflame.acoustics.jump_conditions import Section, carried, smooth_flow
from romflame.acoustics.waves import Waves, equal_pieces
from romflame.errors import InputError
from romflame.settings import NonNegative, Positive
from romflame.signals.rational import StateSpace

_INCOMPRESSIBLE = 0.3  # Mach number


class Orifice(Element):
    """An orifice, perforated plate or burner that joins the duct before it to the next.

    Total pressure falls by ρ (l dv/dt + ζ |v| v/2), where v is the velocity in the holes, l their
    `effective_length` and ζ the `loss_coefficient`. Small fluctuations meet the resistance ρ ζ v̄.
    """

    type: Literal["orifice"] = "orifice"
    effective_length: NonNegative
    """Of the holes, with their end corrections, in m."""
    loss_coefficient: NonNegative
    """The loss of total pressure over ρ v²/2."""
    porosity: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The area of the holes over that of the duct before."""
    nonlinear: bool = True
    """If false, the resistance stays that of small fluctuations."""

    def mean_flow(self, before: Flow, place: Place) -> Flow:
        jet = before.velocity / self.porosity
        mach = jet / before.sound_speed
        if mach >= 1:
            raise InputError(
                f"porosity: expected more than {mach * self.porosity:.3g}, at which the holes "
                f"would choke, found {self.porosity:g}"
            )
        if mach > _INCOMPRESSIBLE:
            place.warn(
                f"The holes of {place.name} carry Mach {mach:.2f}, but are taken as "
                f"incompressible, which holds to about {_INCOMPRESSIBLE}."
            )
        loss = self.loss_coefficient * before.density * jet**2 / 2
        return smooth_flow(before, place.next_area or before.area, loss)

    def equations(self, before: Section, after: Flow, site: Site) -> Section:
        flow, builder = before.flow, site.builder
        jet, usual = flow.velocity / self.porosity, site.mean_velocity(flow)
        velocity = before.sound_mass / (flow.density * flow.area * self.porosity)
        drop = velocity * (self.loss_coefficient * jet)
        if self.nonlinear and self.loss_coefficient:
            excess = excess_loss(site, lambda: velocity, jet, usual / self.porosity)
            drop += excess * self.loss_coefficient
            site.record("velocity", velocity, "m/s")
        if self.effective_length:
            push = builder.unknown(flow.sound_speed * usual)
            # The gas in the holes gathers the speed (1/l) ∫ push dt.
            rate = flow.sound_speed / self.effective_length
            plug = StateSpace(*np.array([0, rate, 1 / flow.sound_speed, 0]).reshape(4, 1, 1))
            builder.require(builder.filtered(push, plug) - velocity)
            drop += push
        return carried(after, before.sound_mass, before.head - drop, before.entropy * flow.area)


class _Resonator(Bore):
    """It stands beside the duct, feels the total pressure there, and takes in mass."""

    temperature: Positive | None = None
    """Of the gas inside, in K; by default that of the duct."""
    bias_velocity: NonNegative = 0.0
    """The mean velocity of a purge flow out of the mouth, in m/s."""
    loss_coefficient: NonNegative = 1.0
    """ζ, for a loss of ρ ζ |v| v/2 at the mouth. Small fluctuations meet the resistance ρ ζ v̄."""
    nonlinear: bool = True
    """If false, the resistance stays that of small fluctuations."""

    def equations(self, before: Section, after: Flow, site: Site) -> Section:
        own = None if site.switches.cold else self.temperature
        inside = Flow(after.gas, self.bore, after.pressure, own or after.temperature, 0.0)
        head, loss = site.builder.held(before.head), inside.density * self.loss_coefficient
        pressure, nonlinear = head * after.density, self.nonlinear and loss
        if nonlinear:
            usual = site.mean_velocity(after) * after.area / self.bore
            pressure -= excess_loss(site, lambda: inflow, -self.bias_velocity, usual) * loss
        inflow = self._inflow(inside, pressure, loss * self.bias_velocity, after, site)
        if nonlinear:
            site.record("velocity", inflow, "m/s")
        mass = site.builder.held(before.sound_mass - inflow * (after.density * self.bore))
        return carried(after, mass, head, before.entropy * after.area)

    @abstractmethod
    def _inflow(
        self, inside: Flow, pressure: Fluctuation, resistance: float, duct: Flow, site: Site
    ) -> Fluctuation:
        """The velocity into the mouth, in m/s."""


class Helmholtz(_Resonator):
    """A `volume` behind a neck of this `radius` or `area`, which resonates at ω² = c² A/(V l)."""

    type: Literal["helmholtz"] = "helmholtz"
    volume: Positive
    """In m³."""
    effective_length: Positive
    """Of the neck, with its end corrections, in m."""

    def _inflow(
        self, inside: Flow, pressure: Fluctuation, resistance: float, duct: Flow, site: Site
    ) -> Fluctuation:
        omega = inside.sound_speed * sqrt(self.bore / (self.volume * self.effective_length))
        inertia = inside.density * self.effective_length
        layer = site.wall_factor(self.wall_loss) * sqrt(2 * inside.kinematic_viscosity * omega)
        loss = (resistance / inertia + layer / inside.radius) / omega
        # The states are the pressure in the volume, and the neck's velocity times ω ρ l.
        a, b = omega * np.array([[0, 1], [-1, -loss]]), np.array([[0], [omega]])
        neck = StateSpace(a, b, np.array([[0, 1 / (omega * inertia)]]), np.zeros((1, 1)))
        site.parts.periods.append(2 * pi / omega)
        return site.builder.filtered(pressure, neck, resonance=omega / (2 * pi))


class QuarterWave(_Resonator):
    """A tube with a closed end, which resonates where its length is a quarter of a wave."""

    type: Literal["quarter_wave"] = "quarter_wave"
    effective_length: Positive
    """With the end correction at its mouth, in m."""

    def _inflow(
        self, inside: Flow, pressure: Fluctuation, resistance: float, duct: Flow, site: Site
    ) -> Fluctuation:
        builder, walls = site.builder, site.walls(inside, self.wall_loss)
        inflow = builder.unknown(site.mean_velocity(duct))
        section = Section(inside, pressure - inflow * resistance, inflow)
        for piece in equal_pieces(self.effective_length, walls):
            section = Waves(builder, section, piece, walls).at(piece)
        builder.require(section.velocity)
        return inflow
