"""Orifices and side branches. Each changes only one of the two factors of the energy flux, by an
impedance that absorbs, so that none can feed an oscillation at any Mach number."""

from abc import abstractmethod
from math import pi, sqrt
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from romflame.acoustics.chain import Chain
from romflame.acoustics.delay_system import Fluctuation
from romflame.acoustics.elements import Bore, Element
from romflame.acoustics.gas import Flow
from romflame.acoustics.jump_conditions import Section, carried, smooth_flow
from romflame.acoustics.waves import Waves, equal_pieces
from romflame.errors import InputError
from romflame.settings import NonNegative, Positive
from romflame.signals.rational import StateSpace

_INCOMPRESSIBLE = 0.3  # Mach number


class Orifice(Element):
    """An orifice, perforated plate or burner that joins the duct before it to the next.

    Total pressure falls by ρ (l s + ζ v̄) v', and by ζ ρ v̄²/2 in the mean, where v is the
    velocity in the holes, l their `effective_length` and ζ the `loss_coefficient`.
    """

    type: Literal["orifice"] = "orifice"
    effective_length: NonNegative
    loss_coefficient: NonNegative
    porosity: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The area of the holes over that of the duct before."""

    def add_to(self, chain: Chain) -> None:
        before, builder = chain.section, chain.builder
        flow = before.flow
        jet = flow.velocity / self.porosity
        self._check(chain, jet / flow.sound_speed)
        loss = self.loss_coefficient * flow.density * jet**2 / 2
        after = smooth_flow(flow, chain.next_area or flow.area, loss)
        velocity = before.sound_mass / (flow.density * flow.area * self.porosity)
        drop = velocity * (self.loss_coefficient * jet)
        if self.effective_length:
            size = flow.sound_speed * chain.mean_velocity
            push = builder.unknown(size)
            # The gas in the holes gathers the speed (1/l) ∫ push dt.
            rate = flow.sound_speed / self.effective_length
            plug = StateSpace(*np.array([0, rate, 1 / flow.sound_speed, 0]).reshape(4, 1, 1))
            builder.require(builder.filtered(push, plug) - velocity)
            drop += push
        entropy = before.entropy * flow.area
        chain.section = carried(after, before.sound_mass, before.head - drop, entropy)

    def _check(self, chain: Chain, mach: float) -> None:
        if mach >= 1:
            raise InputError(
                f"porosity: expected more than {mach * self.porosity:.3g}, at which the holes "
                f"would choke, found {self.porosity:g}"
            )
        if mach > _INCOMPRESSIBLE:
            chain.warnings.append(
                f"The holes of {chain.element} carry Mach {mach:.2f}, but are taken as "
                f"incompressible, which holds to about {_INCOMPRESSIBLE}."
            )


class _SideBranch(Bore):
    """A branch of the main duct. It feels the total pressure there, and takes in mass."""

    temperature: Positive | None = None
    """Of the gas inside; by default that of the duct."""
    bias_velocity: NonNegative = 0.0
    """The mean velocity of a purge flow through the mouth, in m/s."""
    loss_coefficient: NonNegative = 1.0
    """With it, the mouth has the resistance ρ × loss_coefficient × bias_velocity."""

    def add_to(self, chain: Chain) -> None:
        before = chain.section
        main = before.flow
        own = None if chain.switches.cold else self.temperature
        inside = Flow(main.gas, self.bore, main.pressure, own or main.temperature, 0.0)
        resistance = inside.density * self.loss_coefficient * self.bias_velocity
        head = chain.builder.held(before.head)
        inflow = self._inflow(chain, inside, head * main.density, resistance)
        mass = chain.builder.held(before.sound_mass - inflow * (main.density * self.bore))
        chain.section = carried(main, mass, head, before.entropy * main.area)

    @abstractmethod
    def _inflow(
        self, chain: Chain, inside: Flow, pressure: Fluctuation, resistance: float
    ) -> Fluctuation:
        """The velocity into the mouth, in m/s."""


class Helmholtz(_SideBranch):
    """A `volume` behind a neck of this radius or area, which resonates at ω² = c² A/(V l)."""

    type: Literal["helmholtz"] = "helmholtz"
    volume: Positive
    effective_length: Positive
    """Of the neck, with its end corrections."""

    def _inflow(
        self, chain: Chain, inside: Flow, pressure: Fluctuation, resistance: float
    ) -> Fluctuation:
        omega = inside.sound_speed * sqrt(self.bore / (self.volume * self.effective_length))
        inertia = inside.density * self.effective_length
        layer = chain.wall_factor(self.wall_loss) * sqrt(2 * inside.kinematic_viscosity * omega)
        loss = (resistance / inertia + layer / inside.radius) / omega
        # The states are the pressure in the volume, and the neck's velocity times ω ρ l.
        a, b = omega * np.array([[0, 1], [-1, -loss]]), np.array([[0], [omega]])
        neck = StateSpace(a, b, np.array([[0, 1 / (omega * inertia)]]), np.zeros((1, 1)))
        chain.periods.append(2 * pi / omega)
        return chain.builder.filtered(pressure, neck, resonance=omega / (2 * pi))


class QuarterWave(_SideBranch):
    """A tube with a closed end, which resonates where its length is a quarter of a wave."""

    type: Literal["quarter_wave"] = "quarter_wave"
    effective_length: Positive
    """With the end correction at its mouth."""

    def _inflow(
        self, chain: Chain, inside: Flow, pressure: Fluctuation, resistance: float
    ) -> Fluctuation:
        builder, walls = chain.builder, chain.walls(inside, self.wall_loss)
        inflow = builder.unknown(chain.mean_velocity)
        section = Section(inside, pressure - inflow * resistance, inflow)
        for piece in equal_pieces(self.effective_length, walls):
            section = Waves(builder, section, piece, walls).at(piece)
        builder.require(section.velocity)
        return inflow
