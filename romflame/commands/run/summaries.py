"""A run as the few figures that a study keeps of it."""

import json

import numpy as np

from romflame.case.combustor import Combustor
from romflame.commands.run.outcomes import final_oscillation, simulate
from romflame.freqdomain.linear_stability import LinearStability
from romflame.studies.parallel import Outcome

_FURTHER_FIGURES = {"pattern", "onset", "extinction", "rms"}


def sample(combustor: Combustor, reach: float = np.inf) -> Outcome:
    """A run and its modes. If it oscillates outside its flame's band, those inside count.

    Where modes grow, damped ones are listed up to `reach` times the highest of their frequencies.
    """
    rest, period = LinearStability(combustor), combustor.acoustics.slowest_period
    outcome = _brief(rest)
    highest = rest.growing.imag.max(initial=0) / (2 * np.pi)
    outcome |= _modes(rest, reach * highest if highest and not outcome["outside_band"] else np.inf)
    if outcome["outside_band"]:
        coverages = [model.traits.coverage for model in combustor.flames]
        inside = [m for m in outcome["modes"] if all(c.amplitudes_at(m[0]) for c in coverages)]
        frequency, growth_rate, _ = max(inside, key=lambda mode: mode[1], default=(None, None, 0))
        state = "growing" if (growth_rate or 0) > 0 else "undetermined"
        outcome |= {"state": state, "frequency": frequency, "growth_rate": growth_rate}
        outcome |= {"amplitude": None, "harmonics": None}
    return outcome | {"order": (outcome["frequency"] or 0) * period}


def all_modes(combustor: Combustor) -> Outcome:
    """The keys of a `sample` that list its modes, with none left out."""
    return _modes(LinearStability(combustor), np.inf)


def _modes(rest: LinearStability, top: float) -> Outcome:
    acoustics = rest.combustor.acoustics
    is_cut = top < acoustics.max_frequency
    roots, orders = rest.spectrum_below(top) if is_cut else rest.spectrum
    pairs = zip((roots.imag / (2 * np.pi)).tolist(), roots.real.tolist(), strict=True)
    # Unlike its frequency, its order tells a mode from the others whatever the ducts' lengths.
    modes = [[f, growth_rate, f * acoustics.slowest_period] for f, growth_rate in pairs]
    of_a_ring = {"azimuthal_orders": orders.tolist()} if rest.loop.by_order else {}
    return {"modes": modes, "modes_below": top if is_cut else None} | of_a_ring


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
