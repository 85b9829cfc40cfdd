"""`run`, and the three independent checks that `verify` adds to it."""

from romflame.arrays import Progress
from romflame.case.combustor import Combustor, FlameChoice, load_combustor
from romflame.case.schema import CaseLike
from romflame.commands.run.outcomes import alternatives, simulate
from romflame.commands.run.result import Alternative, RunResult
from romflame.commands.run.verify import against_cycles, against_modes, at_half_the_step
from romflame.errors import InputError
from romflame.freqdomain.linear_stability import LinearStability
from romflame.hooks import Registry
from romflame.results.agreement import complaints
from romflame.results.flame_report import left_open_by_a_table, operating_point
from romflame.results.result import distinct
from romflame.settings import Overrides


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
    """
    combustor = load_combustor(case, flame, overrides, registry)
    rest = LinearStability(combustor)
    result = simulate(rest, progress)
    result.arrays.update(operating_point(combustor.flames, result.frequency, result.amplitude))
    others, doubts = tuple[Alternative, ...](), list[str | None]()
    try:
        others = alternatives(result, rest)
    except InputError as error:
        doubts.append(f"Other outcomes could not be searched for: {error}")
    if any(model.traits.single_tone for model in combustor.flames):
        doubts.append(left_open_by_a_table(rest.growing))
    result = result.model_copy(
        update={"alternatives": others, "warnings": distinct(*result.warnings, *doubts)}
    )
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
