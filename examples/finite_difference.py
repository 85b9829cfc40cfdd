"""A flame network inside another solver: finite differences with a varying step, beside `run`.

    python examples/finite_difference.py

The solver knows nothing of romflame but a `FlameStepper`. It has pressures on nodes and velocities
between them, neglects the mean flow, and takes the flame as a source of volume on one node.
"""

from pathlib import Path

import numpy as np

import romflame

FLAME = {"type": "onnx", "path": Path(__file__).with_name("flame.onnx")}
GAMMA, GAS_CONSTANT, PRESSURE, VELOCITY = 1.4, 287.05, 101325.0, 0.05
LENGTHS, TEMPERATURES, REFLECTIONS = (0.2, 0.6), (300.0, 600.0), (0.97, -0.9)
CELLS, DURATION = (40, 60), 0.6


def solve() -> tuple[np.ndarray, np.ndarray]:
    """Time, and u'/ū just before the flame."""
    width = np.repeat(np.divide(LENGTHS, CELLS), CELLS)
    density = np.repeat(PRESSURE / GAS_CONSTANT / np.array(TEMPERATURES), CELLS)
    stiffness = GAMMA * PRESSURE / np.convolve(width, [0.5, 0.5])  # of each node
    impedance = np.sqrt(GAMMA * PRESSURE * density)
    leak = np.zeros(len(stiffness))  # the velocity out of an end, per Pa
    leak[[0, -1]] = np.subtract(1, REFLECTIONS) / np.add(1, REFLECTIONS) / impedance[[0, -1]]
    node, expansion = CELLS[0], VELOCITY * (TEMPERATURES[1] / TEMPERATURES[0] - 1)
    cold_share = width[node - 1] / (width[node - 1] + width[node])

    longest = 0.95 * (width * density / impedance).min()
    flame = romflame.FlameStepper(FLAME, longest)
    pressure, velocity = np.zeros(len(stiffness)), np.zeros(len(width) + 2)
    velocity[1:-1] = 0.05 * VELOCITY * np.sin(np.linspace(0, np.pi / 2, len(width)))
    time, last_dt, q, record = 0.0, 0.0, 0.0, []
    while time < DURATION:
        dt = longest * (0.8 + 0.2 * np.sin(40 * time))
        # Velocities and the flame live halfway between the pressures' instants.
        half_to_half = (last_dt + dt) / 2
        velocity[1:-1] -= half_to_half * (pressure[1:] - pressure[:-1]) / (density * width)
        inflow = velocity[:-1] - velocity[1:]
        # q compresses the gas before the flame at once, so u and q are settled by trials.
        for _ in range(2):
            u = (velocity[node] - cold_share * (inflow[node] + expansion * q)) / VELOCITY
            q = flame.output(u, half_to_half)
        inflow[node] += expansion * flame.advance(u, half_to_half)
        rate = dt * stiffness
        pressure += rate * (inflow - leak * pressure) / (1 + rate * leak / 2)
        time, last_dt = time + dt, dt
        record.append((flame.time, u))
    return tuple(np.transpose(record))


case = {
    "gas": {"gamma": GAMMA, "gas_constant": GAS_CONSTANT},
    "inlet": {"temperature": TEMPERATURES[0], "velocity": VELOCITY, "reflection": REFLECTIONS[0]},
    "outlet": {"reflection": REFLECTIONS[1]},
    "elements": [
        {"type": "duct", "length": LENGTHS[0], "radius": 0.03},
        {"type": "flame", "temperature": TEMPERATURES[1], "model": "flame"},
        {"type": "duct", "length": LENGTHS[1], "radius": 0.03},
    ],
    "flames": {"flame": FLAME},
}
expected = romflame.run(case)
time, u = solve()
even = np.arange(0, time[-1], 2e-5)
found = romflame.analyse(np.interp(even, time, u), dt=2e-5)
print(f"romflame run:       {expected}")
print(f"finite differences: {found}")
