"""Size a Helmholtz damper that removes the limit cycle of rig.toml.

    python examples/size_damper.py

The damper sits on the chamber's front wall, where the mode's pressure is high. Each volume gets
the neck that tunes it to the unstable mode, and `modes` finds its best purge flow. The smallest
that leaves a margin is then tried in time. The damper is linear here: a real one keeps the
oscillation from starting, but loses effect once the velocity in its neck exceeds the purge.
"""

from math import pi, sqrt
from pathlib import Path

import romflame

MARGIN = 10.0  # 1/s by which every mode must decay
NECK = 0.04  # m, with its end corrections
PURGE_TEMPERATURE = 400.0
SOUND_SPEED = sqrt(1.395 * 287.05 * PURGE_TEMPERATURE)

rig = romflame.load_case(Path(__file__).with_name("rig.toml"))


def with_damper(volume: float, frequency: float, purge: float) -> romflame.Case:
    damper = {
        "type": "helmholtz",
        "name": "damper",
        "volume": volume,
        "area": (2 * pi * frequency / SOUND_SPEED) ** 2 * volume * NECK,
        "effective_length": NECK,
        "bias_velocity": purge,
        "temperature": PURGE_TEMPERATURE,
    }
    *upstream, chamber = rig.elements
    return rig.updated({"elements": [*upstream, damper, chamber]})


def least_stable(case: romflame.Case) -> tuple[float, float]:
    """The growth rate and the frequency."""
    modes = romflame.modes(case, min_frequency=20, shapes=False).modes
    return max((mode.growth_rate, mode.frequency) for mode in modes)


before = romflame.run(rig)
print(f"Without a damper: {before}")
_, frequency = least_stable(rig)
for volume in (2e-6, 4e-6, 8e-6, 16e-6, 32e-6, 64e-6):
    tried = {purge: with_damper(volume, frequency, purge) for purge in (4, 8, 16)}
    growth, purge = min((least_stable(case)[0], purge) for purge, case in tried.items())
    print(f"{volume * 1e6:3.0f} cm³, purged at {purge:2} m/s: {growth:+6.1f} 1/s")
    if growth < -MARGIN:
        break
after = romflame.run(tried[purge])
print(f"With a neck of radius {1e3 * sqrt(tried[purge].elements[-2].area / pi):.1f} mm: {after}")
