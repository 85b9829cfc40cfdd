"""`force`: make forcing signals, for the inlet of a CFD run or to drive a flame model."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from romflame.arrays import Progress, Reals
from romflame.case.load import FlameLike, resolve_flame
from romflame.case.schema import CaseLike
from romflame.commands.force.campaign import Campaign
from romflame.commands.force.focus import focused
from romflame.commands.force.options import Forcing
from romflame.commands.force.result import ForcedRecord, ForceResult
from romflame.commands.force.waveform import OVERTONE_REACH, Focus, designed_record
from romflame.errors import InputError
from romflame.flame.kernel import Kernel, Runner
from romflame.flame.traits import Traits
from romflame.hooks import Registry
from romflame.io import Variable
from romflame.provenance import Provenance
from romflame.results.flame_report import FlameReport, outside_band, outside_range
from romflame.results.result import distinct
from romflame.settings import Overrides, validated
from romflame.signals.excitation import broadband

_USUAL_PEAK = 1.0
_FEWEST_PERIODS = 50
"""Of the band's width, in a budget. Less cannot hold a weak start and several tones."""


@dataclass(frozen=True, eq=False)
class _Signals:
    span: tuple[float, float]
    time: Reals
    each: Iterator[tuple[Reals, float, float | None]]
    """u, its peak, and its frequency if it is a sine."""
    design: dict[str, Any] = field(default_factory=dict)
    """Further fields of the result."""


def force(
    case: CaseLike | FlameLike | None = None,
    frequency: ArrayLike | None = None,
    amplitude: ArrayLike | None = None,
    flame: str | None = None,
    overrides: Overrides | None = None,
    *,
    band: ArrayLike | None = None,
    duration: float | None = None,
    budget: float | None = None,
    model: FlameLike | Path | None = None,
    overtones: bool = True,
    dt: float | None = None,
    seed: int = 0,
    velocity: float | None = None,
    progress: Progress | None = None,
    registry: Registry | None = None,
) -> ForceResult:
    """Make forcing signals u = u'/ū that start from rest, and drive a flame model with them.

    With a `budget`, romflame designs the forcing. Otherwise there is a record for each amplitude:
    of broadband, or of a sine at each `frequency`.

    Parameters
    ----------
    case
        A case, a model file, a table with a `type`, or a flame object. Without one, only u is made.
    frequency
        The frequencies of sines, in Hz.
    amplitude
        The peaks of u, by default 0.1. With a budget there is one, by default 1.
    flame, overrides
        The name of the case's flame to drive, and values for dotted keys of the case.
    band
        The highest frequency in Hz, or the lowest and the highest. By default the flame's own.
    duration
        The length of each record in s.
    budget
        The total time in s that CFD can simulate. If the case has a combustor, that time is spent
        near its modes and their harmonics.
    model
        With a budget: a model that exists already, as a flame's name, a file or an object. The
        forcing then goes where that has no evidence, or where its members disagree.
    overtones
        With a budget: whether the forcing has harmonics up to twice the band, as limit cycles do.
    dt
        The step in s. By default the flame's own, or 32 steps to the shortest period.
    seed
        The seed of the random phases.
    velocity
        ū in m/s, to write the inlet's table as ū (1 + u).
    progress
        Called as `progress(done, total)` after each record.
    registry
        The plugins to use, by default those that are installed.

    Returns
    -------
    ForceResult
        `train` takes it as its records, if a flame was driven.
    """
    if case is None and (flame or overrides):
        raise InputError("a flame or a setting is given, but no case")
    if model is not None and budget is None:
        raise InputError("a model guides the forcing of a budget, and none is given")
    amplitude = _USUAL_PEAK if amplitude is None and budget else amplitude
    lists = {"frequency": frequency, "amplitude": amplitude, "band": band}
    keys = {key: np.ravel(values).tolist() for key, values in lists.items() if values is not None}
    if len(keys.get("band", ())) == 1:
        keys["band"].insert(0, 0.0)
    keys |= {"duration": duration, "dt": dt, "seed": seed, "velocity": velocity}
    forcing = validated(Forcing, keys | {"budget": budget, "overtones": overtones})
    if budget:
        campaign = Campaign.of(case, flame, model, overrides, registry)
    elif case is None:
        campaign = Campaign(None, "", Provenance())
    else:
        campaign = Campaign(*resolve_flame(case, flame, overrides, registry))
    driven, name = campaign.flame, campaign.name
    traits = driven.traits if driven else Traits(memory=0)
    signals = _designed(forcing, campaign, traits) if budget else _plain(forcing, traits)
    dt = float(signals.time[1])
    kernel = driven.stepped(dt) if driven else None
    arrays, records = {"time": Variable(signals.time, ("time",), "s")}, list[ForcedRecord]()
    for number, (u, peak, sine) in enumerate(signals.each):
        q = _answer(kernel, u, dt, peak) if kernel else None
        records.append(
            ForcedRecord(
                u=f"u{number}",
                q=None if q is None else f"q{number}",
                amplitude=peak,
                frequency=sine,
                crest_factor=peak / _rms(u),
                q_rms=None if q is None else _rms(q),
            )
        )
        arrays[f"u{number}"] = Variable(u, ("time",))
        if q is not None:
            arrays[f"q{number}"] = Variable(q, ("time",))
        if progress:
            progress(number + 1, len(forcing.amplitude) * len(forcing.frequency or [0]))
    cautions = [outside_band(name, traits, f) for f in forcing.frequency or signals.span[1:]]
    cautions += [outside_range(name, traits, value) for value in forcing.amplitude]
    return ForceResult(
        **signals.design,
        records=tuple(records),
        band=None if forcing.frequency else signals.span,
        dt=dt,
        duration=len(signals.time) * dt,
        seed=seed,
        velocity=velocity,
        flame=FlameReport.of(name, traits, kernel) if kernel else None,
        warnings=distinct(*traits.warnings, *cautions),
        provenance=campaign.provenance.with_settings(force=forcing.model_dump(mode="json")),
        arrays=arrays,
    )


def _plain(forcing: Forcing, traits: Traits) -> _Signals:
    span = forcing.span(traits)
    samples, dt = forcing.time_grid(*span, traits)
    time = np.arange(samples) * dt

    def shape(number: int, sine: float | None) -> Reals:
        if sine:
            return np.sin(2 * np.pi * sine * time)
        return broadband(span, samples, dt, np.random.default_rng([forcing.seed, number]))

    wanted = [(a, f) for a in forcing.amplitude for f in forcing.frequency or [None]]
    return _Signals(span, time, ((a * shape(i, f), a, f) for i, (a, f) in enumerate(wanted)))


def _designed(forcing: Forcing, campaign: Campaign, traits: Traits) -> _Signals:
    rig, model, (peak,) = campaign.rig, campaign.model, forcing.amplitude
    needed = rig.band_for(model) if rig and model and not forcing.band else None
    span = (0.0, needed) if needed else forcing.span(model.traits if model else traits)
    if (forcing.budget or 0) < (least := _FEWEST_PERIODS / (span[1] - span[0])):
        raise InputError(
            f"budget: expected at least {least:.3g} s for a band of {span[0]:g} to {span[1]:g} Hz, "
            f"found {forcing.budget:g}"
        )
    reach = span[1] * (OVERTONE_REACH if forcing.overtones else 1)
    samples, dt = forcing.time_grid(span[0], reach, traits)
    time, focus, reasons = np.arange(samples) * dt, Focus.even(span, peak), list[str]()
    if rig or model:
        focus, reasons = focused(focus, rig, model)
    random = np.random.default_rng([forcing.seed, campaign.stream])
    u = designed_record(focus, span, reach, peak, time, random)
    design = {"budget": forcing.budget, "highest_frequency": reach, "reasons": reasons}
    return _Signals(span, time, iter([(u, peak, None)]), design)


def _answer(kernel: Kernel, u: Reals, dt: float, amplitude: float) -> Reals:
    q = Runner([kernel]).drive(u)
    if not np.isfinite(q).all():
        raise InputError(
            f"the flame model gives NaN or infinity at t = {np.isfinite(q).argmin() * dt:g} s "
            f"and amplitude {amplitude:g}"
        )
    return q


def _rms(signal: Reals) -> float:
    return float(np.sqrt(signal @ signal / len(signal)))
