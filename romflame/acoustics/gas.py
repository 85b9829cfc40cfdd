"""The gas, and the mean flow at a cross-section."""

from dataclasses import dataclass
from functools import cached_property
from math import exp, expm1, pi, sqrt
from typing import Annotated, Literal

from pydantic import Field

from romflame.settings import Positive, Settings

Gamma = Annotated[float, Field(gt=1, le=2)]

# Dry air as rigid rotors and harmonic oscillators: mole fraction and vibration temperature in K.
_DIATOMIC = ((0.7812, 3353.0), (0.2095, 2239.0))
_RIGID_CP = 2.5 + sum(fraction for fraction, _ in _DIATOMIC)  # over R; the rest is argon
_FIRST_BESSEL_EXTREMUM = 1.8412


class Gas(Settings):
    """An ideal gas. With `gamma = "air"`, the heat capacities vary with temperature."""

    gamma: Gamma | Literal["air"] = "air"
    gas_constant: Positive = 287.05

    def cp(self, temperature: float) -> float:
        if self.gamma != "air":
            return self.gas_constant * self.gamma / (self.gamma - 1)
        ratios = [(fraction, theta / temperature) for fraction, theta in _DIATOMIC]
        vibration = sum(fraction * x**2 * exp(-x) / expm1(-x) ** 2 for fraction, x in ratios)
        return self.gas_constant * (_RIGID_CP + vibration)

    def enthalpy(self, temperature: float) -> float:
        if self.gamma != "air":
            return self.cp(temperature) * temperature
        ratios = [(fraction, theta / temperature) for fraction, theta in _DIATOMIC]
        vibration = sum(fraction * x * exp(-x) / -expm1(-x) for fraction, x in ratios)
        return self.gas_constant * temperature * (_RIGID_CP + vibration)


@dataclass(frozen=True)
class Flow:
    """A uniform mean flow, in SI units. Pressure and temperature are static values."""

    gas: Gas
    area: float
    pressure: float
    temperature: float
    velocity: float

    @cached_property
    def cp(self) -> float:
        return self.gas.cp(self.temperature)

    @property
    def gamma(self) -> float:
        cp = self.cp
        return cp / (cp - self.gas.gas_constant)

    @property
    def density(self) -> float:
        return self.pressure / (self.gas.gas_constant * self.temperature)

    @property
    def sound_speed(self) -> float:
        return sqrt(self.gamma * self.gas.gas_constant * self.temperature)

    @property
    def impedance(self) -> float:
        return self.density * self.sound_speed

    @property
    def mach(self) -> float:
        return self.velocity / self.sound_speed

    @property
    def mass_flow(self) -> float:
        return self.density * self.velocity * self.area

    @property
    def kinematic_viscosity(self) -> float:
        """That of air, by Sutherland's law."""
        return 1.458e-6 * sqrt(self.temperature**3) / (self.temperature + 110.4) / self.density

    @property
    def radius(self) -> float:
        return sqrt(self.area / pi)

    @property
    def cut_on(self) -> float:
        """Above this frequency in Hz, a round duct of this area carries more than plane waves."""
        speed = self.sound_speed * sqrt(1 - self.mach**2)
        return _FIRST_BESSEL_EXTREMUM * speed / (2 * pi * self.radius)
