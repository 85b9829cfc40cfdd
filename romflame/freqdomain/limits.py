"""Refusing at once a rig with more modes than can be searched, as when mm are typed as m."""

from collections import defaultdict

from romflame.case.combustor import Combustor
from romflame.errors import InputError
from romflame.freqdomain.contour_roots import MOST_ROOTS


def check_size(
    combustor: Combustor,
    top: float,
    bottom: float = 0.0,
    most: int = MOST_ROOTS,
    key: str = "run.max_frequency",
) -> None:
    """Ducts have a mode for each period that a wave takes to cross them all, there and back."""
    times, lengths = defaultdict[str, float](float), defaultdict[str, float](float)
    for segment in (segment for segment in combustor.acoustics.segments if not segment.sector):
        times[segment.element] += 2 * segment.length / segment.flow.sound_speed
        lengths[segment.element] += segment.length
    if (count := sum(times.values()) * (top - bottom)) > most:
        longest = max(times, key=lambda name: times[name])
        raise InputError(
            f"expected at most {most} modes, found about {count:.0f} up to {top:.5g} Hz. The "
            f"duct {longest} is {lengths[longest]:.4g} m long: lengths are in m, not mm. If that "
            f"is meant, lower {key}"
        )
