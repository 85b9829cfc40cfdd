"""A third-party acoustic element."""

import numpy as np

import romflame
from romflame.acoustics import Element, StateSpace, carried


class Membrane(Element):
    """A membrane across the duct, over which pressure falls by mass (s + 2 damping + ω²/s) u'."""

    mass: romflame.Positive  # in kg/m²
    frequency: romflame.Positive  # of its resonance, in Hz
    damping: romflame.NonNegative = 0.0  # in 1/s

    def mean_flow(self, before, place):
        if before.velocity:
            raise romflame.InputError("a membrane lets no mean flow through")
        return before

    def equations(self, before, after, site):
        omega = 2 * np.pi * self.frequency
        a = np.array([[0, omega], [-omega, -2 * self.damping]])
        b, c = np.array([[0], [omega]]), np.array([[0, 1 / (omega * self.mass)]])
        drop = site.builder.unknown(after.impedance)
        speed = site.builder.filtered(drop, StateSpace(a, b, c, np.zeros((1, 1))))
        site.builder.require(speed - before.velocity)
        head = before.head - drop / after.density
        return carried(after, before.sound_mass, head, before.entropy * after.area)


@romflame.hookimpl
def romflame_elements():
    return {"membrane": Membrane}
