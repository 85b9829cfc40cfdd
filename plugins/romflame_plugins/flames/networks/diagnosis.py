"""Figures that show whether a network was plugged in the way it was trained."""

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
    facts = {"q_at_rest": rest, "low_frequency_gain": gain, "delay": delay}
    if isinstance(flame, HistoryFlame) and flame.band:
        facts["band_error"] = error = _band_error(flame, flame.band)
        if error > 0.05:
            warnings.append(
                f"The limit to {flame.band:g} Hz changes the network's answer inside that band by "
                f"{error:.0%}: it weighs its newest samples heavily, or has gain beyond the band. "
                'With band = "none" it is evaluated exactly as given.'
            )
    return facts, warnings


def _band_error(flame: HistoryFlame, band: float) -> float:
    """The relative rms change that the limit makes to faint tones, up to 0.8 of the band."""
    omega = 2 * np.pi * np.linspace(0, 0.8 * band, 12)
    size = max(0.01, 100 * flame.traits.noise_floor)
    tones = size * np.exp(-1j * np.outer(omega, flame.dt * np.arange(flame.taps)))
    histories = np.vstack([tones.real, -tones.real, tones.imag, -tones.imag])
    q = np.reshape(flame.function(histories), (4, -1))
    as_given = (q[0] - q[1] + 1j * (q[2] - q[3])) / (2 * size)
    change = flame.transfer(1j * omega) - as_given
    return float(np.linalg.norm(change) / (np.linalg.norm(as_given) or 1))
