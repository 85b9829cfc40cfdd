"""A run as the few figures that a study keeps of it."""

import json

import numpy as np

from romflame.case.combustor import Combustor
from romflame.commands.run.outcomes import final_oscillation, simulate
from romflame.freqdomain.linear_stability import LinearStability
from romflame.studies.parallel import Outcome

_FURTHER_FIGURES = {"pattern", "onset", "extinction", "rms"}


def sample(combustor: Combustor) -> Outcome:
    """A run and its modes. If it oscillates outside its flame's band, those inside count."""
    rest = LinearStability(combustor)
    outcome = _brief(rest)
    period, roots = combustor.acoustics.slowest_period, rest.modes
    frequencies = (roots.imag / (2 * np.pi)).tolist()
    # Unlike its frequency, its order tells a mode from the others whatever the ducts' lengths.
    outcome["modes"] = [
        [f, s, f * period] for f, s in zip(frequencies, roots.real.tolist(), strict=True)
    ]
    if rest.loop.by_order:
        outcome["azimuthal_orders"] = rest.spectrum.orders.tolist()
    if outcome["outside_band"]:
        coverages = [model.traits.coverage for model in combustor.flames]
        inside = [m for m in outcome["modes"] if all(c.amplitudes_at(m[0]) for c in coverages)]
        frequency, growth_rate, _ = max(inside, key=lambda mode: mode[1], default=(None, None, 0))
        state = "growing" if (growth_rate or 0) > 0 else "undetermined"
        outcome |= {"state": state, "frequency": frequency, "growth_rate": growth_rate}
        outcome |= {"amplitude": None, "harmonics": None}
    return outcome | {"order": (outcome["frequency"] or 0) * period}


def brief(combustor: Combustor) -> Outcome:
    """A run, as the few figures that a study keeps of it."""
    return _brief(LinearStability(combustor))


def _brief(rest: LinearStability) -> Outcome:
    result = simulate(rest, hurried=True)
    outcome = {"amplitude": None, "harmonics": None, "in_range": result.in_range} | result.lasting
    outcome |= result.model_dump(include=_FURTHER_FIGURES, exclude_none=True)
    outcome["warnings"] = [*result.failures, *result.warnings]
    outcome["outside_band"] = bool(result.failures) and result.state != "undetermined"
    if result.state != "stable":
        outcome["oscillation"] = final_oscillation(result)
    return json.loads(json.dumps(outcome))  # type: ignore[no-any-return]
