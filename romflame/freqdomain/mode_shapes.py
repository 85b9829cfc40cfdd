"""The shapes of linear modes, along the ducts and at every signal."""

import numpy as np

from romflame.acoustics.model import Acoustics
from romflame.arrays import Complexes, Reals
from romflame.freqdomain.eigenproblem import LinearLoop, motions
from romflame.freqdomain.system_matrix import AcousticResponse
from romflame.io.result_file import Variable


def mode_shapes(acoustics: Acoustics, loop: LinearLoop, roots: Complexes) -> dict[str, Variable]:
    """Each mode along the ducts and at every signal, scaled to a peak of 1 Pa or in u."""
    vectors, read = motions(loop, roots), loop.acoustics.reading
    names = [f"{port.name}.u" for port in acoustics.flames] + [s.name for s in acoustics.sensors]
    values = [port.u for port in acoustics.flames] + [s.signal for s in acoustics.sensors]
    signals = vectors @ read(values).T
    x, pressure, velocity = _along_ducts(acoustics, loop.acoustics, vectors, roots)
    leading = pressure if len(x) else signals[:, : len(acoustics.flames) or None]
    scale = np.take_along_axis(leading, abs(leading).argmax(axis=1)[:, None], 1) + 1e-300
    arrays = {
        "signal": Variable(np.array(names), ("signal",)),
        "signals": Variable(signals / scale, ("mode", "signal"), "those of each signal"),
    }
    if len(x):
        arrays["x"] = Variable(x, ("place",), "m")
        arrays["pressure"] = Variable(pressure / scale, ("mode", "place"), "Pa")
        arrays["velocity"] = Variable(velocity / scale, ("mode", "place"), "m/s")
    return arrays


def _along_ducts(
    acoustics: Acoustics, response: AcousticResponse, vectors: Complexes, roots: Complexes
) -> tuple[Reals, Complexes, Complexes]:
    segments = acoustics.segments
    total = sum(segment.length for segment in segments)
    counts = [2 + int(200 * segment.length / total) for segment in segments]
    piece = np.repeat(np.arange(len(segments)), counts)
    share = np.concatenate([[], *(np.linspace(0, 1, count) for count in counts)])
    table = [
        (s.x, s.length, s.flow.sound_speed, s.flow.velocity, s.flow.impedance) for s in segments
    ]
    start, length, speed, flow, impedance = np.array(table).reshape(-1, 5)[piece].T
    forward = (vectors @ response.reading([s.forward for s in segments]).T)[:, piece]
    backward = (vectors @ response.reading([s.backward for s in segments]).T)[:, piece]
    forward = forward * np.exp(-roots[:, None] * share * length / (speed + flow))
    backward = backward * np.exp(-roots[:, None] * (1 - share) * length / (speed - flow))
    return start + share * length, forward + backward, (forward - backward) / impedance
