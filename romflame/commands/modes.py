"""`modes`: every linear mode in a window, acoustic and intrinsic, with its shape."""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from romflame.case.combustor import Combustor, FlameChoice, load_combustor
from romflame.case.schema import CaseLike
from romflame.errors import InputError, located
from romflame.flame.interface import FlameModel
from romflame.freqdomain.eigenproblem import Eigenvalues, LinearLoop, each_once
from romflame.freqdomain.frozen_amplitude import at_amplitude, corrected
from romflame.freqdomain.limits import check_size, delays_of
from romflame.freqdomain.mode_shapes import mode_shapes
from romflame.freqdomain.system_matrix import AcousticResponse
from romflame.hooks import Registry
from romflame.io.result_file import Variable
from romflame.page.tables import Table, fact_tables
from romflame.results.flame_report import outside_band, outside_range
from romflame.results.geometry import Geometry, geometry_of
from romflame.results.pattern import Pattern
from romflame.results.result import Record, Result, distinct
from romflame.settings import Overrides

DEFAULT_GROWTH = 200.0


class Mode(Record):
    """An eigenvalue s = growth_rate + 2πi frequency."""

    frequency: float
    """In Hz."""
    growth_rate: float
    """In 1/s of amplitude."""
    order: int | None = None
    """In a ring, the number of wavelengths around it. With equal sectors the mode spins, towards
    rising sector numbers if the order is positive. Otherwise it is the mode's strongest order."""

    @classmethod
    def at(cls, s: complex, order: int | None = None) -> "Mode":
        """Return the mode with this eigenvalue, in 1/s."""
        return cls(frequency=s.imag / (2 * np.pi), growth_rate=s.real, order=order)


class ModesResult(Result):
    """The linear modes in a window, as `modes` returns them. `arrays` has their shapes."""

    kind: ClassVar[str] = "modes"
    figures: ClassVar[str | None] = "romflame.report.modes:drawings"

    modes: tuple[Mode, ...]
    """As many as the argument principle counts in the window; a double mode stands twice."""
    beyond: tuple[Mode, ...] = ()
    """Those that grow faster than `max_growth`."""
    min_frequency: float
    """The lower end of the window, in Hz."""
    max_frequency: float
    """Its upper end, in Hz."""
    max_growth: float
    """It holds the growth rates within ± this, in 1/s."""
    amplitude: float
    """The u at which the flames' describing functions were taken; 0 for the flames at rest."""
    layout: Geometry | None = Field(default=None, repr=False)
    """The ducts and their mean flow, for drawings."""
    facts: dict[str, Any] = Field(default_factory=dict)
    """Figures about the acoustics, such as the error of a fitted reflection."""

    @property
    def least_stable(self) -> Mode | None:
        """The mode that grows fastest, or else the least damped one that oscillates."""
        oscillating = (
            mode for mode in self.modes + self.beyond if mode.frequency or mode.growth_rate > 0
        )
        return max(oscillating, key=lambda mode: mode.growth_rate, default=None)

    def headline(self) -> str:
        window = f"up to {self.max_frequency:.5g} Hz"
        if (worst := self.least_stable) is None:
            return f"No mode oscillates {window}, within ±{self.max_growth:g} 1/s."
        every = self.modes + self.beyond
        growing = sum(mode.growth_rate > 0 for mode in every)
        where = f"{worst.frequency:.5g} Hz, {worst.growth_rate:.4g} 1/s"
        where += "" if worst.order is None else f", with order {abs(worst.order)}"
        if growing:
            verb = "grows" if growing == 1 else "grow"
            return f"{growing} of {len(every)} modes {window} {verb}; fastest at {where}."
        return f"None of {len(every)} modes {window} grows; least damped at {where}."

    def tables(self) -> list[Table]:
        width = 3 if any(mode.order is not None for mode in self.modes) else 2
        rows = [(mode.frequency, mode.growth_rate, mode.order)[:width] for mode in self.modes]
        columns = ("frequency (Hz)", "growth rate (1/s)", "order")[:width]
        return [Table("Modes", columns, rows), *fact_tables(self.facts)]


def trusted_frequency(combustor: Combustor) -> float:
    """The highest frequency at which the acoustics and all flames hold."""
    bands = [model.traits.band for model in combustor.flames if model.traits.band]
    return min([combustor.acoustics.max_frequency, *bands])


def modes(
    case: CaseLike | Combustor,
    flame: FlameChoice = None,
    overrides: Overrides | None = None,
    *,
    max_frequency: float | None = None,
    max_growth: float | None = None,
    min_frequency: float = 0.0,
    amplitude: float = 0.0,
    shapes: bool = True,
    registry: Registry | None = None,
) -> ModesResult:
    """Find every linear mode in a window, acoustic and intrinsic.

    The eigenvalues s are the zeros of det M(s) × det(I - H(s) F(s)), where M holds the acoustic
    equations, H is the answer of u to q, and F holds the flame transfer functions.

    Parameters
    ----------
    case
        The path of a case file, a dict of its keys, a `Case` or a `Combustor`.
    flame
        A flame in place of the case's own, as for `load_combustor`.
    overrides
        New values by dotted key, such as {"elements.plenum.length": 0.3}.
    max_frequency
        In Hz; by default as far as the acoustics and the flames hold.
    max_growth
        Growth rates within ± this are listed, in 1/s. By default it is 200, or more if a mode
        grows faster.
    min_frequency
        In Hz.
    amplitude
        If given, each flame is replaced by its describing function (FDF) at this u.
    shapes
        Whether to work out the shapes of the modes too.
    registry
        The plugins to use; by default those that are installed.
    """
    combustor = load_combustor(case, flame, overrides, registry)
    top = trusted_frequency(combustor) if max_frequency is None else max_frequency
    growth = DEFAULT_GROWTH if max_growth is None else max_growth
    if not (0 <= min_frequency < top < np.inf and 0 < growth < np.inf and 0 <= amplitude < np.inf):
        raise InputError(
            "expected 0 <= min_frequency < max_frequency, max_growth > 0 and amplitude >= 0, "
            f"found {min_frequency:g}, {top:g}, {growth:g} and {amplitude:g}"
        )
    flames, warnings = list(combustor.flames), list[str | None](combustor.all_warnings)
    with located(combustor.case.source):
        check_size(combustor, top, min_frequency, key="max_frequency")
        if amplitude:
            flames = each_once(lambda model: at_amplitude(model, amplitude, top), flames)
        loop = LinearLoop(AcousticResponse.of(combustor.acoustics), flames)
        try:
            inside = loop.spectrum((min_frequency, top), (-growth, growth))
        except InputError as error:
            seconds, cause = delays_of(combustor)
            raise InputError(f"{error}. {cause}" if seconds > 1 else str(error)) from None
        inside = inside.where(loop.is_of_the_rig(inside.roots))
        faster = loop.growing_spectrum(top, growth)
    faster = faster.where(faster.roots.imag >= 2 * np.pi * min_frequency)
    if len(faster.roots) and max_growth is None:
        inside, growth = Eigenvalues.joined(inside, faster), faster.roots.real.max()
    elif len(faster.roots):
        fastest = faster.roots[faster.roots.real.argmax()]
        warnings.append(
            f"A mode at {fastest.imag / (2 * np.pi):.5g} Hz grows at {fastest.real:.4g} 1/s, "
            "beyond the window."
        )
    arrays = mode_shapes(combustor.acoustics, loop, inside) if shapes and len(inside.roots) else {}
    roots = corrected(loop, inside, amplitude) if amplitude else inside.roots
    arrays["frequency"] = Variable(roots.imag / (2 * np.pi), ("mode",), "Hz")
    arrays["growth_rate"] = Variable(roots.real, ("mode",), "1/s")
    orders: list[int | None] = inside.orders.tolist() if loop.by_order else [None] * len(roots)
    if combustor.acoustics.sectors and not loop.by_order and "signals" in arrays:
        around = map(combustor.acoustics.at_burners, arrays["signals"].values)
        orders = [Pattern.of(waves).order for waves in around]
    found = list(map(Mode.at, roots, orders))
    beyond = zip(*faster.where(faster.roots.real > growth), strict=True)
    return ModesResult(
        modes=tuple(found),
        beyond=tuple(Mode.at(s, order if loop.by_order else None) for s, order in beyond),
        min_frequency=min_frequency,
        max_frequency=top,
        max_growth=growth,
        amplitude=amplitude,
        facts=dict(combustor.acoustics.facts),
        layout=geometry_of(combustor.acoustics),
        warnings=distinct(*warnings, *_cautions(combustor, found, amplitude, top)),
        provenance=combustor.provenance,
        arrays=arrays,
    )


def _cautions(
    combustor: Combustor, found: list[Mode], amplitude: float, window: float
) -> list[str | None]:
    cautions, limit = list[str | None](), combustor.acoustics.max_frequency
    if any(mode.frequency > limit for mode in found):
        cautions.append(
            f"The acoustic model ends at {limit:.5g} Hz; the modes above are not to be trusted."
        )
    pairs = zip(combustor.acoustics.flames, combustor.flames, strict=True)
    for port, model in {(port.model, id(model)): (port, model) for port, model in pairs}.values():
        growing = (mode.frequency for mode in found if mode.growth_rate > 0)
        cautions += [outside_band(port.model, model.traits, frequency) for frequency in growing]
        cautions.append(_end_of_evidence(port.model, model, found, window))
        cautions.append(outside_range(port.model, model.traits, amplitude) if amplitude else None)
    return cautions


def _end_of_evidence(name: str, model: FlameModel, found: list[Mode], window: float) -> str | None:
    traits = model.traits
    known = [traits.coverage.amplitudes_at(mode.frequency) for mode in found if mode.frequency]
    smallest = max((amplitudes[0] for amplitudes in known if amplitudes), default=0)
    if not traits.has_limits or (
        all(known) and smallest <= 0.1 and window < (traits.band or np.inf)
    ):
        return None
    amplitudes = (
        f", at amplitudes from {smallest:.2g}" if smallest > 0.1 and not traits.linear else ""
    )
    return (
        f"The evidence of the flame model {name!r} covers {traits.coverage}{amplitudes}. "
        "`run` says whether a mode beyond it could grow."
    )
