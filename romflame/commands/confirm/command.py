"""`confirm`: choose the cycle, read the records in turn, and say what to run next."""

from math import exp, log
from typing import Annotated

import numpy as np
from pydantic import Field

from romflame.case.combustor import Combustor, FlameChoice, load_combustor
from romflame.case.schema import CaseLike
from romflame.commands.confirm.correction import NUMERICAL_ERROR, search_with
from romflame.commands.confirm.result import ConfirmResult
from romflame.commands.confirm.rounds import Confirmation
from romflame.commands.cycles import Cycle, CycleEstimate, described
from romflame.commands.modes import trusted_frequency
from romflame.commands.run.outcomes import reached_from_rest
from romflame.errors import InputError, located
from romflame.freqdomain.cycle_search import CycleSearch, Found
from romflame.freqdomain.harmonic_balance import Orbit
from romflame.freqdomain.linear_stability import LinearStability
from romflame.hooks import Registry
from romflame.io import Variable
from romflame.learning.normalising import whole_records
from romflame.learning.schema import TrainingLike
from romflame.provenance import file_hashes
from romflame.results.result import distinct
from romflame.settings import Overrides, Positive, Settings, validated

_MOST_HARMONICS = 32
_LARGEST_AMPLITUDE = 5.0
_RUNS_TO_REFUTE = 3


class _Options(Settings):
    frequency: Positive | None
    amplitude: Positive | None
    tolerance: Annotated[float, Field(gt=NUMERICAL_ERROR, le=0.5)]
    velocity: Positive | None


def confirm(
    case: CaseLike | Combustor,
    records: TrainingLike = (),
    flame: FlameChoice = None,
    overrides: Overrides | None = None,
    *,
    frequency: float | None = None,
    amplitude: float | None = None,
    tolerance: float = 0.01,
    velocity: float | None = None,
    registry: Registry | None = None,
) -> ConfirmResult:
    """Check a predicted limit cycle with a few periods of open-loop forcing of the real flame.

    A cycle obeys uₖ = H(2πi k f) qₖ(u) at every harmonic k, where H is the acoustics' answer to
    heat release. Each record measures the true qₖ near the cycle. The model is corrected by the
    difference, and the balance is solved again. Call this with all records so far, until
    `confirmed` is true.

    Parameters
    ----------
    case
        A case with one flame: a file, a dict of its keys, or a loaded combustor.
    records
        The forced runs so far, in their order: data files with `time`, `u` and `q`, training
        files, or dicts as `train` takes them.
    flame, overrides
        Another flame model, and values for dotted keys of the case, as for `run`.
    frequency, amplitude
        Choose the stable cycle that is nearest to this frequency in Hz, this amplitude of u, or
        both. By default it is the one that a run from rest reaches.
    tolerance
        The relative half-width of the amplitude's 99% interval at which the cycle is confirmed.
    velocity
        ū in m/s, to write the forcing as ū (1 + u).
    registry
        The plugins to use, by default those that are installed.

    Returns
    -------
    ConfirmResult
        The corrected cycle. Its arrays `time` and `u` are the forcing of the next run.
    """
    keys = {"frequency": frequency, "amplitude": amplitude, "tolerance": tolerance}
    options = validated(_Options, keys | {"velocity": velocity})
    combustor = load_combustor(case, flame, overrides, registry)
    recorded = whole_records(records, registry)
    with located(combustor.case.source):
        predicted, orbit, others = _chosen_cycle(combustor, options)
    state = Confirmation.begin(combustor, orbit, tolerance)
    for record in recorded:
        state = state.after(record)
    (time, u), cycle = state.plan.excitation(), state.cycle
    harmonics, frequencies, failures = predicted.harmonics, {}, []
    if cycle:
        search = search_with(combustor, cycle.flame)
        harmonics = described(Found(cycle.orbit, 0.0, [], None), search)[0].harmonics
    if cycle and cycle.exists:
        factor, centre = exp(min(cycle.half_widths(cycle.variance)[0], 1)), cycle.orbit.frequency
        frequencies = {"frequency_lower": centre / factor, "frequency_upper": centre * factor}
    elif cycle:
        failures.append(
            f"With the recorded heat release, the rig has no stable cycle near the predicted one, "
            f"{predicted.frequency:.5g} Hz and amplitude {predicted.amplitude:.3g}. Train the "
            "model again with these records added, and run the case again."
        )
    doubts = [run.amplitude_upper is None for run in state.runs if run.plateaus]
    refuted = doubts[-_RUNS_TO_REFUTE:] == [True] * _RUNS_TO_REFUTE
    hashes = file_hashes(file for record in recorded for file in record.files)
    provenance = combustor.provenance.with_settings(confirm=options.model_dump())
    remaining = max(time[-1], state.plan.periods_needed / state.plan.frequency)
    return ConfirmResult(
        **state.estimate(),
        **frequencies,
        confirmed=state.confirmed,
        tolerance=tolerance,
        harmonics=harmonics,
        predicted=CycleEstimate(frequency=predicted.frequency, amplitude=predicted.amplitude),
        predicted_harmonics=predicted.harmonics,
        alternatives=tuple(
            CycleEstimate(frequency=c.frequency, amplitude=c.amplitude) for c in others
        ),
        runs=state.runs,
        next_duration=time[-1],
        remaining_duration=0.0 if state.confirmed else remaining,
        velocity=velocity,
        warnings=distinct(*state.warnings, *failures * (not refuted), *combustor.all_warnings),
        failures=tuple(failures * refuted),
        provenance=provenance.model_copy(update={"files": provenance.files | hashes}),
        arrays={"time": Variable(time, ("time",), "s"), "u": Variable(u, ("time",))},
    )


def _chosen_cycle(combustor: Combustor, options: _Options) -> tuple[Cycle, Orbit, list[Cycle]]:
    """The cycle to confirm, its orbit with every harmonic that the acoustics carry, and the
    model's other stable cycles."""
    if len(combustor.flames) != 1:
        raise InputError(
            f"`confirm` needs a rig with one flame, found {len(combustor.flames)}. Each flame of "
            "such a rig has its own cycle of u: check the model at those with `romflame force` and "
            "`romflame validate`"
        )
    rest = LinearStability(combustor.undisturbed())
    search = CycleSearch(rest, trusted_frequency(combustor), _LARGEST_AMPLITUDE)
    # A table says how a flame answers one tone, so it cannot rule a cycle out for another's sake.
    by_slope = combustor.flames[0].traits.single_tone
    found = [each for each in search.cycles() if (each.slope < 0 if by_slope else each.stable)]
    if not found:
        state = "rest is unstable" if len(rest.growing) else "rest is stable"
        raise InputError(
            f"the flame model predicts no stable limit cycle to confirm ({state}); see "
            "`romflame run`"
        )
    cycles = [described(each, search)[0] for each in found]

    def distance(cycle: Cycle) -> float:
        # Cycles of different modes lie closer in frequency than those of one mode do in amplitude.
        by_frequency = log(cycle.frequency / (options.frequency or cycle.frequency))
        by_amplitude = log(cycle.amplitude / (options.amplitude or cycle.amplitude))
        return float(np.hypot(10 * by_frequency, by_amplitude))

    asked = options.frequency or options.amplitude
    chosen = min(cycles, key=distance) if asked else reached_from_rest(cycles, combustor)
    if distance(chosen) > 1:
        listed = "; ".join(f"{c.frequency:.5g} Hz, amplitude {c.amplitude:.3g}" for c in cycles)
        raise InputError(f"no stable cycle lies near the one asked for; the model has {listed}")
    orbit = found[cycles.index(chosen)].orbit
    carried = int(1.5 * combustor.acoustics.max_frequency / orbit.frequency)
    count = max(min(carried, _MOST_HARMONICS), orbit.u.shape[1] - 1)
    wider = orbit.with_harmonics(count)
    return chosen, search.balance(wider).solved() or wider, [c for c in cycles if c is not chosen]
