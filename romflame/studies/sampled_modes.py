"""The modes of many samples, from one search and not from a search in each.

The modes are followed from the middle of the uncertain values. That cannot notice a mode that
comes in from far outside the window. So the most extreme samples are searched too, and if following
misses the least stable mode of any, all are searched.

Building a combustor costs about as much as finding its modes. So once polynomials through the
samples solved so far predict each of them, when it is left out, the others are read from those.
A sample whose verdict they leave in doubt is still solved.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from romflame.arrays import Complexes, Flags, Reals
from romflame.case.combustor import Combustor
from romflame.freqdomain.eigenproblem import Eigenvalues, LinearLoop
from romflame.freqdomain.following import Window, followed
from romflame.freqdomain.linear_stability import NEUTRAL, LinearStability
from romflame.studies.parallel import Job, Outcome
from romflame.studies.response_surface import ResponseSurface, spread_out, standardised
from romflame.studies.sampling import Sampling
from romflame.studies.variants import Study, portable

_FEWEST_TO_FOLLOW, _FEWEST_TO_INTERPOLATE = 8, 48
"""Samples of one member. With fewer, what these methods must solve first would save nothing."""
_MOST_CHECKS, _MOST_FITTED = 8, 1000
_TOLERANCE = 0.02
"""The error allowed in an eigenvalue that may lead, as a share of the worst growth rate's std."""
_MARGIN = 3
"""A sample is solved if an error this many times the largest seen could change its verdict."""


def sampled_modes(study: Study, sampling: Sampling, window: Window, whole: bool) -> list[Outcome]:
    """An outcome for each sample. `whole` says that the window is meant to hold every mode."""
    solver, count = _Solver(study, sampling, window, whole), len(sampling.values)
    if count < _FEWEST_TO_FOLLOW * sampling.members:
        return solver.solved(range(count), "searched")
    values = np.array([list(each.values()) for each in sampling.values])
    checked = _extremes(values)[:_MOST_CHECKS]
    study.total += len(checked)
    pairs = zip(solver.solved(checked, "searched"), solver.solved(checked), strict=True)
    if not all(_agree(*pair) for pair in pairs):
        study.total += len(checked)
        return solver.solved(range(count), "searched")
    members, found = np.array(list(map(sampling.member, range(count)))), dict[int, Outcome]()
    for member in range(sampling.members):
        own = np.flatnonzero(members == member)
        found |= _interpolated(solver, member, own.tolist(), values[own])
    study.done += len(found)
    rest = [i for i in range(count) if i not in found]
    found |= zip(rest, solver.solved(rest), strict=True)
    return [found[i] for i in range(count)]


@dataclass
class _Solver:
    study: Study
    sampling: Sampling
    window: Window
    whole: bool
    _starts: dict[int, tuple[Combustor, Eigenvalues]] = field(default_factory=dict)
    _known: dict[tuple[int, str], Outcome] = field(default_factory=dict)

    def start(self, member: int) -> tuple[Combustor, Eigenvalues]:
        """The combustor in the middle of the uncertain values, and its modes."""
        if member not in self._starts:
            middle = self.sampling.variants.loaded(self.sampling.middle, member=member)
            self._starts[member] = middle, self.window.searched(LinearLoop.of(middle))
        return self._starts[member]

    def solved(self, numbers: Sequence[int], method: str = "followed") -> list[Outcome]:
        new = [i for i in numbers if (i, method) not in self._known]
        sampling, common = self.sampling, (self.window, self.whole, method)
        labels = [(i, sampling.member(i), sampling.values[i], *common) for i in new]
        for i, outcome in zip(new, self.study.outcomes(labels, self._job), strict=True):
            self._known[i, method] = outcome
        return [self._known[i, method] for i in numbers]

    def _job(self, label: tuple[Any, ...]) -> Job:
        number, member, *_, method = label
        start = self.start(member)[1] if method == "followed" else None
        combustor = portable(self.sampling.combustor(number, {}))
        return partial(_outcome, combustor, self.window, self.whole, start)


def _extremes(values: Reals) -> list[int]:
    """The samples with the least and the greatest of each value, the furthest out first."""
    distance = np.linalg.norm((values - values.mean(axis=0)) / values.std(axis=0), axis=1)
    ends = np.unique([*values.argmin(axis=0), *values.argmax(axis=0), distance.argmax()])
    return ends[np.argsort(-distance[ends])].tolist()  # type: ignore[no-any-return]


def _agree(searched: Outcome, by_following: Outcome) -> bool:
    first, second = (each.get("growth_rate") for each in (searched, by_following))
    return first is second if first is None or second is None else bool(abs(first - second) < 1e-3)


def _interpolated(
    solver: _Solver, member: int, numbers: list[int], values: Reals
) -> dict[int, Outcome]:
    """The outcomes of those of one member's samples that need not be solved."""
    from scipy.spatial import KDTree

    middle, start = solver.start(member)
    if len(numbers) < _FEWEST_TO_INTERPOLATE or middle.with_entropy:
        return {}
    places, extremes = standardised(values), _extremes(values)
    order = spread_out(places, extremes)
    fitted = list(islice(order, len(extremes) + 4))
    while len(fitted) <= min(len(numbers) / 2, _MOST_FITTED):
        outcomes = solver.solved([numbers[i] for i in fitted])
        if not all(each.get("in_range") and each.get("followed") for each in outcomes):
            break
        exact = np.array([each["followed"] for each in outcomes]) @ [1, 1j]
        surface = ResponseSurface.fitted(places[fitted], exact)
        roots = surface.at(places)
        if (settled := _settled(roots, surface.errors, solver, middle)) is not None:
            settled[fitted] = False
            nearest = KDTree(places[fitted]).query(places)[1]
            return {
                numbers[i]: _described(Eigenvalues(roots[i], start.orders), solver.window, like)
                for i in np.flatnonzero(settled)
                for like in [outcomes[nearest[i]] | {"followed": None, "interpolated": True}]
            }
        fitted += islice(order, 2 + len(fitted) // 4)
    return {}


def _settled(roots: Complexes, errors: Reals, solver: _Solver, middle: Combustor) -> Flags | None:
    """Which samples have a sure verdict. None if a mode that may lead is not known well enough."""
    window, margins = solver.window, _MARGIN * errors + 1e-4
    below, above = (window.holds(roots + side * 1j * margins) for side in (-1, 1))
    rates = np.where(below & above, roots.real, -np.inf)
    if not np.isfinite(worst := rates.max(axis=1)).all():
        return None
    leader = rates.argmax(axis=1)
    across = abs(roots.imag / (2 * np.pi) - window.min_frequency) < margins
    may_lead = (below | above | across) & (
        roots.real + margins >= (worst - margins[leader])[:, None]
    )
    if errors[may_lead.any(axis=0)].max() > max(_TOLERANCE * worst.std(), 1e-3):
        return None
    frequency = roots[np.arange(len(roots)), leader].imag / (2 * np.pi)
    sure = abs(worst) > margins[leader] + NEUTRAL * frequency
    sure &= ~(may_lead & ~(below & above)).any(axis=1)
    if any(model.traits.has_limits for model in middle.flames):
        # Whether a mode beyond the flame's evidence could grow is not in the polynomials.
        sure &= (worst < 0) & (not solver.whole) | (worst > 0) & _covered(middle, frequency)
    return np.asarray(sure)


def _covered(combustor: Combustor, frequencies: Iterable[float]) -> Flags:
    known = [model.traits.coverage for model in combustor.flames if model.traits.has_limits]
    return np.array([all(each.amplitudes_at(f) for each in known) for f in frequencies])


def _outcome(
    combustor: Combustor, window: Window, whole: bool, start: Eigenvalues | None
) -> Outcome:
    rest = LinearStability(combustor)
    found = None if start is None else followed(rest.loop, start)
    outcome: Outcome = {"period": combustor.acoustics.slowest_period}
    if found is None or not window.holds(found.roots).any():
        found = window.searched(rest.loop)
    else:
        outcome["followed"] = np.c_[found.roots.real, found.roots.imag].tolist()
    outcome = _described(found, window, outcome)
    grows = outcome["state"] == "growing"
    doubts = rest.doubts(whole and not grows)
    outside = grows and outcome["frequency"] and not _covered(combustor, [outcome["frequency"]])[0]
    if doubts or outside:
        outcome["state"] = "undetermined"
    warnings = [*doubts, *combustor.all_warnings]
    return outcome | {"in_range": not (doubts or outside), "warnings": warnings}


def _described(found: Eigenvalues, window: Window, outcome: Outcome) -> Outcome:
    """The `outcome` with these modes in place of its own."""
    found = Eigenvalues.joined(found.where(window.holds(found.roots)))
    leader, period = window.leader(found.roots), outcome["period"]
    frequency = None if leader is None else leader.imag / (2 * np.pi)
    grows = leader is not None and leader.real > max(NEUTRAL * (frequency or 0), 1e-4)
    frequencies = found.roots.imag / (2 * np.pi)
    orders = {"azimuthal_orders": found.orders.tolist()} if found.orders.any() else {}
    return (
        outcome
        | orders
        | {
            "state": "growing" if grows else "stable",
            "frequency": frequency,
            "growth_rate": None if leader is None else leader.real,
            "amplitude": None,
            "harmonics": None,
            "order": (frequency or 0) * period,
            "modes": np.array([frequencies, found.roots.real, frequencies * period]).T.tolist(),
        }
    )
