"""`run`, and the three independent checks that `verify` adds to it."""

from romflame.arrays import Progress
from romflame.case.combustor import Combustor, FlameChoice, load_combustor
from romflame.case.schema import CaseLike
from romflame.commands.run.alternatives import KnownCycles
from romflame.commands.run.outcomes import simulate
from romflame.commands.run.result import RunResult
from romflame.commands.run.verify import against_cycles, against_modes, at_half_the_step
from romflame.errors import InputError
from romflame.freqdomain.linear_stability import LinearStability
from romflame.hooks import Registry
from romflame.results.agreement import complaints
from romflame.results.flame_report import left_open_by_a_table, operating_point
from romflame.results.result import distinct
from romflame.settings import Overrides

_TO_SHOW = 20.0
"""The growth times after which a mode that the run has all but lost is seen again."""


def run(
    case: CaseLike | Combustor,
    flame: FlameChoice = None,
    overrides: Overrides | None = None,
    *,
    verify: bool = False,
    progress: Progress | None = None,
    registry: Registry | None = None,
) -> RunResult:
    """Kick the combustor, step it through time, and judge what it does.

    Parameters
    ----------
    case
        The path of a case file, a dict of its keys, a `Case` or a `Combustor`.
    flame
        A flame in place of the case's own, as for `load_combustor`.
    overrides
        New values by dotted key, such as {"elements.plenum.length": 0.3}.
    verify
        Whether to hold the result to a run at half the step, to `modes` and to `cycles`.
    progress
        Called now and then with the simulated seconds so far, and the most that there may be.
    registry
        The plugins to use; by default those that are installed.

    Returns
    -------
    RunResult
        The state, frequency, amplitude and harmonics, the rig's other outcomes, and the signals.
    """
    combustor = load_combustor(case, flame, overrides, registry)
    rest = LinearStability(combustor)
    result = _with_all_outcomes(rest, progress)
    result.arrays.update(operating_point(combustor.flames, result.frequency, result.amplitude))
    if not verify:
        return result
    # Noise, tones and ramps are no part of what the three methods have in common.
    quiet, checked = combustor.undisturbed(), result
    if combustor.disturbed or combustor.case.run.ramps:
        checked = simulate(LinearStability(quiet), progress)
    checks = [
        *at_half_the_step(quiet, checked, progress),
        *against_modes(quiet.running(dt=checked.dt), rest),
        *against_cycles(quiet, checked),
    ]
    failures = (*result.failures, *complaints(checks))
    return result.model_copy(update={"verification": tuple(checks), "failures": failures})


def _with_all_outcomes(rest: LinearStability, progress: Progress | None) -> RunResult:
    """A cycle can look settled while a faint mode grows on it, so the run then goes on."""
    result, settings = simulate(rest, progress), rest.combustor.case.run
    try:
        known = KnownCycles.around(result, rest)
    except InputError as error:
        return _qualified(result, f"Other outcomes could not be searched for: {error}")
    if (mode := known.invader(result)) and not settings.duration:
        seconds = min(result.duration + _TO_SHOW / mode.growth_rate, settings.max_duration)
        result = simulate(rest, progress, at_least=seconds)
    if (mode := known.invader(result)) and mode.growth_rate * result.duration < _TO_SHOW:
        result = _qualified(
            result,
            f"It may not last: a mode at {mode.frequency:.4g} Hz grows on top of it at "
            f"{mode.growth_rate:.2g} 1/s, too slowly to show in {result.duration:.3g} s.",
        )
    notes: list[str | None] = [f"Other outcomes may be missing. {text}" for text in known.omissions]
    if any(model.traits.single_tone for model in rest.combustor.flames):
        notes.append(left_open_by_a_table(rest.growing))
    warnings = distinct(*result.warnings, *notes)
    return result.model_copy(
        update={"alternatives": known.alternatives(result), "warnings": warnings}
    )


def _qualified(result: RunResult, caveat: str) -> RunResult:
    both = {"caveats": (*result.caveats, caveat), "warnings": (*result.warnings, caveat)}
    return result.model_copy(update=both)
