"""The flame type `g_equation`: a kinematic premixed flame on a slit or a round burner.

The front stands at the height ξ(x, t), with x from the rim to the axis, and moves as

    ∂ξ/∂t = ū (1 + u(t - K ξ/ū)) - S √(1 + (∂ξ/∂x)²) + S L (S/ū)² ∂²ξ/∂x²,

where S is the flame speed. The last term is the effect of curvature on S, with the Markstein length
L, at the slope of the flame at rest. Heat release follows the front's area. The disturbance is that
of Schuller, Durox and Candel (2003). The rim holds the front down but not up, so that it flashes
back while the flow is slower than S, and then returns.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from romflame import Complexes, InputError, NonNegative, Positive, Reals, jit
from romflame.flame import FlameModel, Kernel, Traits, settled_harmonics

_STEPS_PER_PERIOD = 32  # at the top of the band
_USUAL_BAND = 700.0
_NARROWEST, _WIDEST, _LONGEST = 1e-5, 0.25, 0.5  # in m, in m and in s
_TALLEST = 4  # in heights of the flame at rest; above that the flow is taken as uniform


@dataclass(frozen=True)
class GEquation(FlameModel):
    """A laminar premixed front, wrinkled by convected disturbances of the velocity."""

    shape: Literal["slit", "conical"] = "slit"
    """A plane flame on a slit, or a cone on a round burner."""
    radius: Positive = 1e-3
    """The burner's radius, or half the slit's width, in m."""
    velocity: Positive = 1.2
    """ū at the burner's mouth, in m/s."""
    flame_speed: Positive = 0.37
    """The laminar flame speed S, in m/s."""
    convection_ratio: Annotated[float, Field(ge=0, le=10)] = 2.0
    """K: ū over the speed at which disturbances travel. With 0 they are uniform."""
    markstein_length: NonNegative = 5e-5
    """L in m, which smooths wrinkles away."""
    cells: Annotated[int, Field(ge=8, le=4096)] | None = None
    """From the rim to the axis. By default 31 to 255, for a band of 700 Hz if they reach it."""

    def __post_init__(self) -> None:
        if self.velocity < 1.1 * self.flame_speed:
            raise InputError(
                f"velocity: expected at least 1.1 times flame_speed ({self.flame_speed:g} m/s) "
                f"for the flame to stand on its rim, found {self.velocity:g}"
            )
        if not (self.velocity <= 1000 * self.flame_speed and self.velocity <= 1000):
            raise InputError(
                f"velocity: expected at most 1000 m/s and 1000 times flame_speed "
                f"({self.flame_speed:g} m/s), found {self.velocity:g}"
            )
        if not (
            _NARROWEST <= self.radius <= _WIDEST and self.radius <= _LONGEST * self.flame_speed
        ):
            raise InputError(
                f"radius: expected m, not mm: {_NARROWEST:g} to {_WIDEST:g}, for a flame that "
                f"burns across it within {_LONGEST:g} s; found {self.radius:g} at flame_speed "
                f"{self.flame_speed:g} m/s"
            )
        if self.markstein_length > self.radius / 4:
            raise InputError(
                f"markstein_length: expected at most a quarter of the radius ({self.radius:g} m), "
                f"found {self.markstein_length:g}"
            )

    @cached_property
    def _cells(self) -> int:
        wanted = math.ceil(_STEPS_PER_PERIOD * _USUAL_BAND * self.radius / self.flame_speed)
        return self.cells or min(max(wanted, 31), 255) | 15

    @cached_property
    def _dt(self) -> float:
        # No wrinkle crosses more than a cell in this step, whatever the amplitude.
        return self.radius / self.flame_speed / self._cells

    @cached_property
    def _slope(self) -> float:
        return math.sqrt((self.velocity / self.flame_speed) ** 2 - 1)

    @cached_property
    def traits(self) -> Traits:
        height = self.radius * self._slope
        along_front = self.radius * self.velocity / (self.flame_speed**2 * self._slope)
        with_flow = self.convection_ratio * height / self.velocity
        blur = math.sqrt(2 * self.markstein_length / self.flame_speed * along_front) / self._slope
        return Traits(
            # Strong forcing stretches the flame, and slows wrinkles where it flattens.
            memory=max(1.7 * with_flow, with_flow + along_front, 2 * along_front) + 2 * blur,
            delay=max(with_flow, along_front) + 3 * blur,
            dt=self._dt,
            band=float(f"{1 / (_STEPS_PER_PERIOD * self._dt):.2g}"),
            noise_floor=1e-15,
            from_physics=True,
            facts={"shape": self.shape, "height": height, "cells": self._cells},
        )

    def kernel(self, dt: float) -> Kernel:
        cells, speed = self._cells, self.velocity / self.flame_speed
        weights = np.ones(cells) if self.shape == "slit" else np.arange(cells, 0, -1) - 0.5
        # Rows run on past the axis, with no weight, so that their loops vectorise to the end.
        weights = np.pad(weights / weights.sum() / speed, (0, 16 - cells % 16))
        history = 2 ** math.ceil(math.log2(_TALLEST * self.convection_ratio * cells + 8))
        header = [speed, speed**2, self._slope, self.convection_ratio / speed, cells]
        diffusion = self.markstein_length / self.radius * cells / speed**2
        passes = math.ceil(diffusion / 0.35)  # each is explicit, and stable below 0.5
        header += [passes, diffusion / max(passes, 1)]
        parameters = np.concatenate([header, weights])
        size = _ROWS + 6 * (len(weights) + 8) + history + 1
        return Kernel(_output, _advance, parameters, size, dt=self._dt)

    def periodic(self, frequency: Reals, u: Complexes, samples: int = 64) -> Complexes:
        peak, memory = abs(u).sum(axis=1), self.traits.memory
        settling = np.interp(peak, (0, 0.6), (self.traits.delay or memory, memory))
        # A flame that flashes back remembers it for as long as that lasts.
        flashes = peak > 0.8 * (1 - self.flame_speed / self.velocity)
        settling += flashes * np.maximum(1 / frequency - memory / 2, 0)
        return settled_harmonics(self.kernel(self._dt), self._dt, frequency, u, settling)


# Lengths are in cells, times in steps, and speeds in flame speeds.
# Parameters: this header, then each cell's share of q per unit of its front's length.
_SPEED, _SPEED_SQUARED, _SLOPE, _LAG_PER_HEIGHT, _CELLS = range(5)
_PASSES, _DIFFUSION, _WEIGHTS = range(5, 8)
# State: q of the coming step, the newest place in the history of u, six rows, then that history.
_Q, _NEWEST, _ROWS = 0, 1, 8


@jit
def _output(parameters: Reals, state: Reals, u: float) -> float:
    return float(state[_Q])


@jit
def _advance(parameters: Reals, state: Reals, u: float) -> None:
    """A second-order Godunov step (MUSCL-Hancock), in departures from the flame at rest."""
    nodes = len(parameters) - _WEIGHTS
    row = nodes + 8
    rise, rate, flow = state[_ROWS:], state[_ROWS + row :], state[_ROWS + 2 * row :]
    stretch, from_rim = state[_ROWS + 3 * row :], state[_ROWS + 4 * row :]
    from_axis, history = state[_ROWS + 5 * row :], state[_ROWS + 6 * row :]
    state[_NEWEST] = newest = _remember(history, int(state[_NEWEST]), u)
    _flow_at_front(parameters, history, newest, rise, rate, flow, from_rim)
    _tilts_at_nodes(parameters, rise, flow, stretch, from_rim, from_axis)
    speed, squared, slope = parameters[_SPEED], parameters[_SPEED_SQUARED], parameters[_SLOPE]
    for i in range(nodes):
        # Where two fronts meet in a cusp, the steeper one decides.
        tilt = max(max(from_rim[i], -2 * slope - from_axis[i]), -slope)
        rise[i] += flow[i] - (math.sqrt(squared + tilt * (2 * slope + tilt)) - speed)
    rise[0], q = min(rise[0], 0.0), 0.0
    for _ in range(int(parameters[_PASSES])):
        _smooth(parameters, rise, stretch)
    for i in range(int(parameters[_CELLS]) + 1, nodes):
        rise[i] = 0
    for i in range(nodes):
        tilt = rise[i + 1] - rise[i]
        stretch[i] = math.sqrt(squared + tilt * (2 * slope + tilt)) - speed
        q += parameters[_WEIGHTS + i] * stretch[i]
    for i in range(nodes):
        rate[i + 1] = flow[i + 1] - stretch[i]
    state[_Q] = q


@jit
def _remember(history: Reals, newest: int, u: float) -> int:
    """Put u in a ring that runs newest first, and before it a forecast of the next sample."""
    mask = len(history) - 2
    newest = (newest - 1) & mask
    history[newest] = u
    forecast = 3 * (u - history[(newest + 1) & mask]) + history[(newest + 2) & mask]
    history[(newest - 1) & mask] = forecast
    history[mask + 1] = history[0]
    return newest


@jit
def _flow_at_front(
    parameters: Reals,
    history: Reals,
    newest: int,
    rise: Reals,
    rate: Reals,
    flow: Reals,
    spare: Reals,
) -> None:
    """The disturbance that each node meets in the middle of the step."""
    speed, slope = parameters[_SPEED], parameters[_SLOPE]
    nodes, mask, longest = len(parameters) - _WEIGHTS, len(history) - 2, len(history) - 4.0
    places, lag_per_height = spare.view(np.uint32), parameters[_LAG_PER_HEIGHT]
    for i in range(nodes):  # this loop vectorises, and leaves only the looking up to the next
        lag = (slope * np.int32(i) + rise[i] + 0.5 * rate[i]) * lag_per_height
        lag = lag if lag > 0 else 0.0  # also for NaN, which must not become an index
        place = (lag if lag < longest else longest) + (newest + mask + 0.5)
        whole = np.floor(place)
        places[i], flow[i] = np.int32(whole) & mask, place - whole
    for i in range(nodes):
        newer, older = history[places[i]], history[places[i] + np.uint32(1)]
        flow[i] = speed * (newer + flow[i] * (older - newer))


@jit
def _tilts_at_nodes(
    parameters: Reals, rise: Reals, flow: Reals, stretch: Reals, from_rim: Reals, from_axis: Reals
) -> None:
    """The change of slope on either side of each node, in the middle of the step."""
    speed, slope, cells = parameters[_SPEED], parameters[_SLOPE], int(parameters[_CELLS])
    nodes = len(parameters) - _WEIGHTS
    for i in range(nodes):
        behind = rise[i + 2] - 2 * rise[i + 1] + rise[i]
        ahead = rise[i + 3] - 2 * rise[i + 2] + rise[i + 1]
        # Van Albada's limiter, which leaves small wrinkles linear.
        agreement = max(2 * behind * ahead + 1.0, 0.0) / (behind * behind + ahead * ahead + 1.0)
        from_axis[i + 1] = 0.5 * (behind + ahead) * agreement
    from_axis[0], from_axis[cells - 1] = from_axis[1], from_axis[cells - 2]
    for i in range(nodes):
        tilt, bend = rise[i + 1] - rise[i], from_axis[i]
        drift = (slope + tilt) / (speed + stretch[i])
        middle = tilt + 0.5 * (flow[i + 1] - flow[i] - drift * bend)
        from_rim[i + 1], from_axis[i] = middle + 0.5 * bend, middle - 0.5 * bend
    from_rim[0] = from_axis[cells] = -slope


@jit
def _smooth(parameters: Reals, rise: Reals, bend: Reals) -> None:
    """Diffuse the front beyond the rim. The tip takes its neighbour's curvature."""
    nodes, diffusion = len(parameters) - _WEIGHTS, parameters[_DIFFUSION]
    for i in range(nodes):
        bend[i] = rise[i + 2] - 2 * rise[i + 1] + rise[i]
    cells = int(parameters[_CELLS])
    bend[cells - 1] = bend[cells - 2]
    for i in range(nodes):
        rise[i + 1] += diffusion * bend[i]
