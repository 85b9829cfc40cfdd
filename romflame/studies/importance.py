"""Which uncertain value matters: the share of a figure's variance that knowing it would remove.

That is Sobol's first-order index, var(mean(y | x))/var(y), which holds for correlated values too.
The conditional mean is a cubic polynomial in the value's rank, or the mean of each member.
"""

from collections.abc import Sequence

import numpy as np

from romflame.arrays import Reals
from romflame.results.result import Record
from romflame.studies.parallel import Outcome
from romflame.studies.sampling import Sampling

_SAMPLES_PER_TERM = 2


class Importance(Record):
    """The shares, from 0 to 1, of the variance over all samples that one input explains alone."""

    key: str
    """An uncertain key, or "member" for the choice among the flame ensemble's members."""
    growth_rate: float | None
    """Of the least stable mode."""
    amplitude: float | None
    """Counting a stable sample as 0."""


def ranked(sampling: Sampling, outcomes: Sequence[Outcome]) -> tuple[Importance, ...]:
    """The most important for the growth rate first."""
    count = len(outcomes)
    designs = {
        key: np.vander(np.argsort(np.argsort([v[key] for v in sampling.values])) / count - 0.5, 4)
        for key in sampling.values[0]
    }
    if designs and sampling.members > 1:
        members = np.array(list(map(sampling.member, range(count))))
        designs["member"] = 1.0 * (members[:, None] == np.unique(members))
    rates = np.array([each.get("growth_rate") for each in outcomes], float)
    sizes = np.array([each.get("amplitude") for each in outcomes], float)
    if np.isfinite(sizes).any():
        sizes[[each.get("state") == "stable" for each in outcomes]] = 0
    found = [
        Importance(key=key, growth_rate=_share(design, rates), amplitude=_share(design, sizes))
        for key, design in designs.items()
    ]
    return tuple(sorted(found, key=lambda each: (-(each.growth_rate or 0), -(each.amplitude or 0))))


def _share(design: Reals, figure: Reals) -> float | None:
    """R², less what so many terms would explain by chance."""
    design, figure = design[np.isfinite(figure)], figure[np.isfinite(figure)]
    count, terms = design.shape
    if count < _SAMPLES_PER_TERM * terms or figure.std() <= 1e-6 * abs(figure).max():
        return None
    left = figure - design @ np.linalg.lstsq(design, figure)[0]
    return max(0.0, float(1 - left @ left / (count - terms) / figure.var(ddof=1)))
