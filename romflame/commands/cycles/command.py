"""`cycles`: limit cycles found directly by harmonic balance, stable and unstable ones."""

import numpy as np

from romflame.arrays import Complexes, Reals
from romflame.case.combustor import Combustor, FlameChoice, load_combustor
from romflame.case.schema import CaseLike
from romflame.commands.cycles.description import described
from romflame.commands.cycles.result import Cycle, CyclesResult
from romflame.commands.cycles.verdict import AtRest, ranking, verdict
from romflame.commands.modes import trusted_frequency
from romflame.errors import InputError, located
from romflame.freqdomain.cycle_search import CycleSearch
from romflame.freqdomain.first_guesses import SMALLEST
from romflame.freqdomain.linear_stability import LinearStability
from romflame.hooks import Registry
from romflame.io.result_file import Variable
from romflame.results.flame_report import (
    operating_point,
)
from romflame.results.oscillation import signal_units
from romflame.settings import Overrides


def cycles(
    case: CaseLike | Combustor,
    flame: FlameChoice = None,
    overrides: Overrides | None = None,
    *,
    harmonics: int | None = None,
    max_frequency: float | None = None,
    max_amplitude: float = 5.0,
    registry: Registry | None = None,
) -> CyclesResult:
    """Find limit cycles by harmonic balance, stable and unstable ones.

    A cycle solves uₖ = H(2πi k f) qₖ(u) at every harmonic k, where H is the acoustics' answer of u
    to q. Its stability follows from its Floquet exponents.

    Parameters
    ----------
    case
        The path of a case file, a dict of its keys, a `Case` or a `Combustor`.
    flame
        A flame in place of the case's own, as for `load_combustor`.
    overrides
        New values by dotted key, such as {"elements.plenum.length": 0.3}.
    harmonics
        How many feed back. By default all that matter do, up to 40. With 1 this is the classical
        method of the flame describing function (FDF).
    max_frequency
        Of the fundamental, in Hz; by default as far as the acoustics and the flames hold.
    max_amplitude
        Of u.
    registry
        The plugins to use; by default those that are installed.
    """
    combustor = load_combustor(case, flame, overrides, registry)
    search = search_of(combustor, harmonics, max_frequency, max_amplitude)
    with located(combustor.case.source):
        found = [described(each, search) for each in search.cycles()]
        at_rest = AtRest.of(search.rest)
    found.sort(key=lambda each: ranking(each[0]))
    result = verdict(search, at_rest, [(cycle, texts) for cycle, _, texts in found])
    arrays = _arrays(combustor, result.cycles, [signals for _, signals, _ in found])
    return result.model_copy(update={"provenance": combustor.provenance, "arrays": arrays})


def search_of(
    combustor: Combustor,
    harmonics: int | None = None,
    max_frequency: float | None = None,
    max_amplitude: float = 5.0,
) -> CycleSearch:
    """Return the search with these options of `cycles`, after checking them."""
    top = trusted_frequency(combustor) if max_frequency is None else max_frequency
    if not (0 < top < np.inf and 10 * SMALLEST <= max_amplitude <= 100):
        raise InputError(
            f"expected max_frequency > 0 and max_amplitude from {10 * SMALLEST:g} to 100, found "
            f"{top:g} and {max_amplitude:g}"
        )
    top = min(top, combustor.acoustics.max_frequency)
    if harmonics is not None and not 1 <= harmonics <= 64:
        raise InputError(f"harmonics: expected 1 to 64, found {harmonics}")
    return CycleSearch(LinearStability(combustor), top, max_amplitude, harmonics)


def _arrays(
    combustor: Combustor, found: tuple[Cycle, ...], signals: list[Complexes]
) -> dict[str, Variable]:
    names, count = list(signal_units(combustor.acoustics)), combustor.case.run.harmonics
    values: Reals | Complexes = np.array(signals, complex).reshape(len(found), len(names), count)
    return {
        **(
            operating_point(combustor.flames, found[0].frequency, found[0].amplitude)
            if found
            else {}
        ),
        "frequency": Variable(np.array([cycle.frequency for cycle in found]), ("cycle",), "Hz"),
        "amplitude": Variable(np.array([cycle.amplitude for cycle in found]), ("cycle",)),
        "signal": Variable(np.array(names), ("signal",)),
        "harmonic": Variable(np.arange(1, count + 1), ("harmonic",)),
        "harmonics": Variable(values, ("cycle", "signal", "harmonic"), "those of each signal"),
    }
