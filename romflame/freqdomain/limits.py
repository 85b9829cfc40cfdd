"""Refusing at once a rig with more modes than can be searched, as after a slip in the units."""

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
    """A sector has about one mode for each period that fits into its delays."""
    seconds, cause = delays_of(combustor)
    if (count := seconds * (top - bottom)) > most:
        raise InputError(
            f"expected at most {most} modes, found about {count:.0f} up to {top:.5g} Hz. {cause}. "
            f"If that is meant, lower {key}"
        )


def delays_of(combustor: Combustor) -> tuple[float, str]:
    """The time in s to cross all ducts there and back plus the longest lag of a port, and a
    sentence on what takes longest."""
    times, lengths = defaultdict[str, float](float), defaultdict[str, float](float)
    for segment in (segment for segment in combustor.acoustics.segments if not segment.sector):
        times[segment.element] += 2 * segment.length / segment.flow.sound_speed
        lengths[segment.element] += segment.length
    # The tail of a slow filter adds no modes, but is searched like a delay of a tenth of it.
    lags = {
        port.name: max(model.traits.delay or 0, model.traits.memory / 10)
        for port, model in zip(combustor.acoustics.ports, combustor.models, strict=True)
    }
    crossing, lag = sum(times.values()), max(lags.values(), default=0)
    cause = "Delays are in s"
    if lag > crossing:
        name = max(lags, key=lags.__getitem__)
        cause = f"The model at {name} lags by {lag:.3g} s: delays are in s, and cutoffs in Hz"
    elif times:
        name = max(times, key=times.__getitem__)
        cause = f"The duct {name} is {lengths[name]:.4g} m long: lengths are in m, not mm"
    return crossing + lag, cause
