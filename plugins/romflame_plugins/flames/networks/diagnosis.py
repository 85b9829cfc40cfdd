"""Three figures that show whether a network was plugged in the way it was trained."""

import numpy as np

from romflame import InputError
from romflame.flame import HistoryFlame, RecurrentFlame


def diagnosis(flame: HistoryFlame | RecurrentFlame) -> tuple[dict[str, float], list[str]]:
    """q(0), the low-frequency gain and the delay, and what they suggest if they are odd."""
    span = flame.taps * flame.dt if isinstance(flame, HistoryFlame) else flame.traits.memory
    top = min(flame.traits.band or np.inf, 5 / span)
    omega = 2 * np.pi * np.linspace(0, top, 41)
    transfer = flame.transfer(1j * omega)
    if not np.isfinite(transfer).all():
        raise InputError("gives NaN or infinity near u = 0, expected numbers")
    # The group delay, weighted by the squared gain: where the impulse response has its energy.
    steps = transfer[1:] * transfer[:-1].conj()
    lags = (-np.angle(steps) / omega[1]).clip(0, span)
    delay = float(np.average(lags, weights=abs(steps) + 1e-300))
    rest, gain = flame.rest_output, float(transfer[0].real)
    warnings = []
    if abs(rest) > 0.2 or not 0.4 < gain < 2.5:
        warnings.append(
            f"The network gives q(0) = {rest:.3g} and a low-frequency gain of {gain:.3g}, where a "
            "premixed flame has 0 and about 1. If it was trained behind a scaler, give "
            "input_scale, input_offset, output_scale and output_offset."
        )
    if isinstance(flame, HistoryFlame) and delay > 0.55 * span and flame.taps > 4:
        warnings.append(
            f"The network's delay, {delay * 1e3:.3g} ms, lies in the older half of its "
            f"{span * 1e3:.3g} ms history. Check `order`: the other one gives "
            f"{(span - flame.dt - delay) * 1e3:.3g} ms."
        )
    return {"q_at_rest": rest, "low_frequency_gain": gain, "delay": delay}, warnings
