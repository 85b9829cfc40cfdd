"""What one forced run says about a flame model: its error on each plateau, and the noise."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from romflame.arrays import Complexes, Reals
from romflame.flame.interface import FlameModel
from romflame.learning.plateaus import FEWEST_PERIODS, Plateau, find_plateaus, in_phase
from romflame.learning.records import FlameRecord

CONFIDENCE = 0.99
_FALSE_ALARMS = 1e-3
"""How often noise may pass for a drift."""
_UNRESOLVED = 1e6
"""The variance of a harmonic that a record does not resolve."""


@dataclass(frozen=True, eq=False)
class Observation:
    """One settled plateau. Harmonics count from the mean, and u's fundamental has a phase of 0."""

    frequency: float
    u: Complexes
    q: Complexes
    error: Complexes
    """The recorded q less the model's."""
    periods: int
    variance: Reals
    """Of the error of one period, for each harmonic."""
    lead: float
    """The time in s that the flame was given to settle."""
    resolved: int
    """The highest harmonic that the record resolves."""


@dataclass(frozen=True, eq=False)
class RecordFindings:
    """All that one record gave."""

    observations: tuple[Observation, ...]
    unsettled: tuple[Plateau, ...]
    """The plateaus on which q still drifted at the end, or that were too short to tell."""


def read_run(
    record: FlameRecord,
    model: FlameModel,
    frequency: float,
    harmonics: int,
    settling: float,
    drift: float,
) -> RecordFindings:
    """A plateau has settled once q changes by less than the share `drift` of its fundamental,
    or by no more than the noise explains."""
    found = find_plateaus(record, frequency, harmonics)
    skips = [max(0, ceil((settling - each.lead) * each.frequency - 0.05)) for each in found]
    plateaus = [each.without(skip) for each, skip in zip(found, skips, strict=True)]
    fewest = FEWEST_PERIODS - any(len(each.u) >= FEWEST_PERIODS for each in plateaus)
    unsettled = [a for a, b in zip(found, plateaus, strict=True) if len(b.u) < fewest]
    plateaus = [each for each in plateaus if len(each.u) >= fewest]
    if not plateaus:
        return RecordFindings((), tuple(unsettled))
    plateaus, doubt = _with_exact_means(plateaus, record)
    errors = [_errors(each, model) for each in plateaus]
    while drifting := _drifting(plateaus, errors, drift):
        for i in reversed(drifting):
            if (skip := min(len(errors[i]) // 2, len(errors[i]) - FEWEST_PERIODS)) > 0:
                plateaus[i], errors[i] = plateaus[i].without(skip), errors[i][skip:]
            else:
                unsettled.append(plateaus.pop(i))
                del errors[i]
    if not plateaus:
        return RecordFindings((), tuple(unsettled))
    variance = _noise(errors)
    # An error in the mean scales all periods alike, so their number does not reduce it.
    variance += 2 * sum(map(len, errors)) * (doubt * abs(plateaus[0].q).mean(axis=0)) ** 2
    variance[plateaus[0].resolved + 1 :] = _UNRESOLVED
    observations = (
        Observation(
            each.frequency,
            in_phase(each.u, each.u).mean(axis=0),
            in_phase(each.q, each.u).mean(axis=0),
            error.mean(axis=0),
            len(error),
            variance,
            each.lead,
            each.resolved,
        )
        for each, error in zip(plateaus, errors, strict=True)
    )
    return RecordFindings(tuple(observations), tuple(unsettled))


def _with_exact_means(plateaus: list[Plateau], record: FlameRecord) -> tuple[list[Plateau], float]:
    """Raw signals are divided by their means over whole periods, since the mean over a whole
    short record is off by enough to move a limit cycle. If the forcing has shifted the mean of q,
    its value at rest takes that place, and the noise on that is returned too."""
    if record.means is None:
        return plateaus, 0.0
    u, q = (np.concatenate([getattr(p, name)[:, 0].real for p in plateaus]).mean() for name in "uq")
    scatter = np.concatenate([each.q - each.q.mean(axis=0) for each in plateaus])
    noise = np.sqrt(np.sum(abs(scatter) ** 2) / (len(scatter) - len(plateaus)) / 2)
    calm = int(np.argmax(abs(record.u - u) > 0.05 * record.u.std()))
    at_rest = record.q[: calm // 2].mean() if calm * record.dt * plateaus[0].frequency > 0.05 else q
    shifted = not record.keys.mean_q and abs(at_rest - q) > 3 * noise

    def divided(harmonics: Complexes, mean: float, given: float | None) -> Complexes:
        return (
            harmonics if given else (harmonics - mean * np.eye(1, harmonics.shape[1])) / (1 + mean)
        )

    return [
        replace(
            each,
            u=divided(each.u, u, record.keys.mean_u),
            q=divided(each.q, at_rest if shifted else q, record.keys.mean_q),
        )
        for each in plateaus
    ], float(noise * shifted)


def _errors(plateau: Plateau, model: FlameModel) -> Complexes:
    u = plateau.u
    q = model.periodic(np.full(len(u), plateau.frequency), u, max(64, 8 * (u.shape[1] - 1)))
    return in_phase(plateau.q - q, u)


def _drifting(plateaus: list[Plateau], errors: list[Complexes], drift: float) -> list[int]:
    """Those whose mean or fundamental has a trend that matters, and that passes an F-test."""
    from scipy.special import fdtri

    if all(len(each) < FEWEST_PERIODS for each in errors):
        return list(range(len(errors)))  # nothing is left to tell their drift from noise
    times = [np.arange(len(each)) - (len(each) - 1) / 2 for each in errors]
    slopes = [t @ each[:, :2] / (t @ t) for t, each in zip(times, errors, strict=True)]
    scatter = np.concatenate(
        [
            each[:, :2] - each[:, :2].mean(axis=0) - np.outer(t, slope)
            for each, t, slope in zip(errors, times, slopes, strict=True)
        ]
    )
    freedom, parts = len(scatter) - 2 * len(errors), np.array([1, 2])  # a mean has no phase
    chance = fdtri(parts, parts * freedom, 1 - _FALSE_ALARMS) * np.sum(abs(scatter) ** 2, axis=0)
    # A mean that rises by d in each period passes for a fundamental of d / π.
    return [
        i
        for i, (plateau, t, slope) in enumerate(zip(plateaus, times, slopes, strict=True))
        if np.any(
            (abs(slope) ** 2 * (t @ t) > chance / freedom)
            & (abs(slope) * [1 / np.pi, len(t)] > drift * abs(plateau.q[:, 1]).mean())
        )
    ]


def _noise(errors: list[Complexes]) -> Reals:
    """The variance from period to period, widened by Student's t where periods are few."""
    from scipy.special import ndtri, stdtrit

    scatter = np.concatenate([each - each.mean(axis=0) for each in errors])
    freedom, level = len(scatter) - len(errors), (1 + CONFIDENCE) / 2
    excess = (stdtrit(2 * freedom, level) / ndtri(level)) ** 2
    return np.asarray(excess * np.sum(abs(scatter) ** 2, axis=0) / freedom)
