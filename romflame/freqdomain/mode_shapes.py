"""The shapes of linear modes, along the ducts and at every signal."""

from collections.abc import Sequence

import numpy as np

from romflame.acoustics.model import Acoustics, Segment
from romflame.arrays import Complexes, Reals
from romflame.freqdomain.eigenproblem import Eigenvalues, LinearLoop, motions
from romflame.freqdomain.system_matrix import AcousticResponse
from romflame.io.result_file import Variable


def mode_shapes(acoustics: Acoustics, loop: LinearLoop, found: Eigenvalues) -> dict[str, Variable]:
    """Each mode at every signal and along the ducts of one sector, to a peak of 1 Pa or in u."""
    flames, sensors = acoustics.flames, acoustics.sensors
    names = [f"{port.name}.u" for port in flames] + [sensor.name for sensor in sensors]
    segments = [segment for segment in acoustics.segments if not segment.sector]
    places = _Places(segments)
    signals = np.empty((len(found.roots), len(names)), complex)
    pressure, velocity = np.empty((2, len(found.roots), len(places.x)), complex)
    for order, part in (loop.by_order or {0: loop}).items():
        if (rows := found.orders == order).any():
            response, vectors = part.acoustics, motions(part, found.roots[rows])
            u = response.reading([port.u for port in response.own(flames)]) @ vectors.T
            read = response.reading([each.signal for each in response.own(sensors)]) @ vectors.T
            signals[rows] = np.vstack(
                [response.around(u, flames), response.around(read, sensors)]
            ).T
            pressure[rows], velocity[rows] = places.waves(response, vectors, found.roots[rows])
    leading = pressure if segments else signals[:, : len(flames) or None]
    if acoustics.sectors and not loop.by_order:  # the first sector may lie in a node
        heard = [len(flames) + i for i, sensor in enumerate(sensors) if sensor.units == "Pa"]
        leading = np.hstack([leading, signals[:, heard]])
    scale = np.take_along_axis(leading, abs(leading).argmax(axis=1)[:, None], 1) + 1e-300
    arrays = {
        "signal": Variable(np.array(names), ("signal",)),
        "signals": Variable(signals / scale, ("mode", "signal"), "those of each signal"),
    }
    if segments:
        arrays["x"] = Variable(places.x, ("place",), "m")
        arrays["pressure"] = Variable(pressure / scale, ("mode", "place"), "Pa")
        arrays["velocity"] = Variable(velocity / scale, ("mode", "place"), "m/s")
    if acoustics.layout.branches:
        lines = np.array([segment.line for segment in segments])
        arrays["branch"] = Variable(lines[places.piece], ("place",))
    return arrays


class _Places:
    """About 200 places along the segments."""

    def __init__(self, segments: Sequence[Segment]) -> None:
        self._segments, total = segments, sum(segment.length for segment in segments)
        counts = [2 + int(200 * segment.length / total) for segment in segments]
        self.piece = np.repeat(np.arange(len(segments)), counts)
        share = np.concatenate([[], *(np.linspace(0, 1, count) for count in counts)])
        table = [
            (s.x, s.length, s.flow.sound_speed, s.flow.velocity, s.flow.impedance) for s in segments
        ]
        start, length, speed, flow, self._impedance = np.array(table).reshape(-1, 5)[self.piece].T
        self.x: Reals = start + share * length
        self._since_start = share * length / (speed + flow)
        self._since_end = (1 - share) * length / (speed - flow)

    def waves(
        self, response: AcousticResponse, vectors: Complexes, roots: Complexes
    ) -> tuple[Complexes, Complexes]:
        """The pressure and the velocity: [modes, places]."""
        forward = vectors @ response.reading([s.forward for s in self._segments]).T
        backward = vectors @ response.reading([s.backward for s in self._segments]).T
        forward = forward[:, self.piece] * np.exp(-roots[:, None] * self._since_start)
        backward = backward[:, self.piece] * np.exp(-roots[:, None] * self._since_end)
        return forward + backward, (forward - backward) / self._impedance
