"""The linear growth rate of a recorded signal with its interval, or why the record cannot tell."""

from contextlib import suppress

import numpy as np

from romflame.signals.drift_diffusion import growth_from_envelope
from romflame.signals.envelope import Envelope
from romflame.signals.growth_rate import GrowthRate, Undecided, require_steady
from romflame.signals.line_width import decay_from_correlation
from romflame.signals.recorded import RecordVerdict

_REASONS = {
    "quasi_periodic": "two oscillations share the record; choose one with `band`",
    "irregular": "the signal is irregular, and no single mode describes it",
    "diverged": "the signal blew up",
    "unsettled": "the signal has not settled, and holds no stretch of steady growth",
    "growing": "the signal holds no stretch of steady growth",
}


def linear_growth(reading: RecordVerdict, dt: float) -> GrowthRate:
    """From a ring-down or an onset if the record holds one, and else from its noise.

    Raises `Undecided` if the record cannot tell.
    """
    verdict, signal = reading.verdict, reading.signal
    if reading.transient:
        found = reading.transient.growth_rate()
        has_a_sign = found.interval[0] * found.interval[1] > 0
        if reading.ended and not has_a_sign:
            raise Undecided("the oscillation stops too abruptly to show its decay")
        # Strong noise can lift a mode out of rest too soon for its onset to show that it grows.
        if has_a_sign or verdict.state != "limit_cycle":
            return found
    if verdict.state == "unsettled" and verdict.frequency and verdict.window:
        # Close to onset a mode is neither clearly at rest nor on a cycle, but may be steady.
        with suppress(Undecided):
            return growth_from_envelope(signal, dt, verdict.frequency)
    if verdict.state in _REASONS:
        raise Undecided(_REASONS[verdict.state])
    if not verdict.frequency:
        raise Undecided("no mode stands out of the noise")
    if verdict.state == "limit_cycle":
        return growth_from_envelope(signal, dt, verdict.frequency)
    linear = decay_from_correlation(signal, dt, verdict.frequency)
    power = Envelope.of(signal, dt, linear.frequency, block=0.5 / -linear.value).amplitude ** 2
    require_steady(power, -linear.value * len(signal) * dt)
    # For a linear mode var(A²) = mean(A²)². Close to onset, saturation lowers that scatter and adds
    # to the damping, and the correlation would include it.
    error = np.sqrt(2 / (-linear.value * len(signal) * dt))
    if np.log(power.var() / power.mean() ** 2) < -3 * error:
        return growth_from_envelope(signal, dt, linear.frequency)
    return linear
