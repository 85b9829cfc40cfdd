"""The modes of many samples, followed from one search and not searched for in each.

Following cannot notice a mode that comes in from far outside the window. So the most extreme
samples are searched too, and if following misses the least stable mode of any, all are searched.
"""

from functools import partial
from typing import Any

import numpy as np

from romflame.case.combustor import Combustor
from romflame.freqdomain.eigenproblem import LinearLoop, Spectrum
from romflame.freqdomain.following import Window, followed
from romflame.freqdomain.linear_stability import NEUTRAL, LinearStability
from romflame.studies.parallel import Job, Outcome
from romflame.studies.sampling import Sampling
from romflame.studies.variants import Study, portable

_FEWEST_TO_FOLLOW = 8
"""Samples of one member. With fewer, the searches that following needs would save nothing."""
_MOST_CHECKS = 8


def sampled_modes(study: Study, sampling: Sampling, window: Window, whole: bool) -> list[Outcome]:
    """An outcome for each sample. `whole` says that the window is meant to hold every mode."""
    count, starts = len(sampling.values), dict[int, Spectrum]()
    if count >= _FEWEST_TO_FOLLOW * sampling.members:
        for member in range(sampling.members):
            middle = sampling.variants.loaded(sampling.middle, member=member)
            starts[member] = window.searched(LinearLoop.of(middle))

    def prepare(label: tuple[int, int, Any, Any, str]) -> Job:
        number, member, *_, method = label
        combustor = portable(sampling.combustor(number, {}))
        start = starts[member] if method == "followed" else None
        return partial(_outcome, combustor, window, whole, start)

    def outcomes(numbers: Any, method: str) -> list[Outcome]:
        each = ((i, sampling.member(i), sampling.values[i]) for i in numbers)
        return study.outcomes([(*label, (window, whole), method) for label in each], prepare)

    if starts:
        extremes = _extremes(sampling)
        study.total += 2 * len(extremes)
        pairs = zip(outcomes(extremes, "searched"), outcomes(extremes, "followed"), strict=True)
        if all(_agree(*pair) for pair in pairs):
            return outcomes(range(count), "followed")
    return outcomes(range(count), "searched")


def _extremes(sampling: Sampling) -> list[int]:
    """The samples with the least and the greatest of each value, the furthest out first."""
    values = np.array([list(each.values()) for each in sampling.values])
    distance = np.linalg.norm((values - values.mean(axis=0)) / values.std(axis=0), axis=1)
    ends = np.unique([*values.argmin(axis=0), *values.argmax(axis=0), distance.argmax()])
    return ends[np.argsort(-distance[ends])][:_MOST_CHECKS].tolist()  # type: ignore[no-any-return]


def _agree(searched: Outcome, by_following: Outcome) -> bool:
    first, second = (each.get("growth_rate") for each in (searched, by_following))
    return first is second if first is None or second is None else bool(abs(first - second) < 1e-3)


def _outcome(combustor: Combustor, window: Window, whole: bool, start: Spectrum | None) -> Outcome:
    rest = LinearStability(combustor)
    found = None if start is None else followed(rest.loop, start)
    if found is None or not window.holds(found.roots).any():
        found = window.searched(rest.loop)
    found = Spectrum.joined(found.where(window.holds(found.roots)))
    leader, period = window.leader(found.roots), combustor.acoustics.slowest_period
    frequency = None if leader is None else leader.imag / (2 * np.pi)
    grows = leader is not None and leader.real > max(NEUTRAL * (frequency or 0), 1e-4)
    doubts = rest.doubts(whole and not grows)
    coverages = [model.traits.coverage for model in combustor.flames if model.traits.has_limits]
    outside = bool(grows and frequency and not all(c.amplitudes_at(frequency) for c in coverages))
    frequencies = found.roots.imag / (2 * np.pi)
    return {
        "state": "undetermined" if doubts or outside else "growing" if grows else "stable",
        "frequency": frequency,
        "growth_rate": None if leader is None else leader.real,
        "amplitude": None,
        "harmonics": None,
        "in_range": not (doubts or outside),
        "order": (frequency or 0) * period,
        "modes": np.c_[frequencies, found.roots.real, frequencies * period].tolist(),
        "warnings": [*doubts, *combustor.all_warnings],
    } | ({"azimuthal_orders": found.orders.tolist()} if found.orders.any() else {})
