"""`modes`: every linear mode in a window, acoustic and intrinsic, with its shape."""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from romflame.case.combustor import Combustor, FlameChoice, load_combustor
from romflame.case.schema import CaseLike
from romflame.errors import InputError, located
from romflame.flame.interface import FlameModel
from romflame.freqdomain.eigenproblem import LinearLoop
from romflame.freqdomain.frozen_amplitude import at_amplitude, corrected
from romflame.freqdomain.mode_shapes import mode_shapes
from romflame.freqdomain.system_matrix import AcousticResponse
from romflame.hooks import Registry
from romflame.io.result_file import Variable
from romflame.page.tables import Table, fact_tables
from romflame.results.flame_report import outside_band, outside_range
from romflame.results.geometry import Geometry, geometry_of
from romflame.results.result import Record, Result, distinct
from romflame.settings import Overrides

DEFAULT_GROWTH = 200.0


class Mode(Record):
    frequency: float
    growth_rate: float

    @classmethod
    def at(cls, s: complex) -> "Mode":
        return cls(frequency=s.imag / (2 * np.pi), growth_rate=s.real)


class ModesResult(Result):
    kind: ClassVar[str] = "modes"
    figures: ClassVar[str | None] = "romflame.report.modes:drawings"

    modes: tuple[Mode, ...]
    """As many as the argument principle counts in the window; a double mode stands twice."""
    beyond: tuple[Mode, ...] = ()
    """Those that grow faster than `max_growth`."""
    min_frequency: float
    max_frequency: float
    max_growth: float
    amplitude: float
    layout: Geometry | None = Field(default=None, repr=False)
    facts: dict[str, Any] = Field(default_factory=dict)

    @property
    def least_stable(self) -> Mode | None:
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
        if growing:
            verb = "grows" if growing == 1 else "grow"
            return f"{growing} of {len(every)} modes {window} {verb}; fastest at {where}."
        return f"None of {len(every)} modes {window} grows; least damped at {where}."

    def tables(self) -> list[Table]:
        rows = [(mode.frequency, mode.growth_rate) for mode in self.modes]
        return [
            Table("Modes", ("frequency (Hz)", "growth rate (1/s)"), rows),
            *fact_tables(self.facts),
        ]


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
    """The modes up to `max_frequency` (Hz) whose growth rate lies within ±`max_growth` (1/s).

    By default the window reaches as far as the acoustics and the flames hold, and takes in every
    growing mode. With an `amplitude`, each flame is replaced by its describing function there.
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
        if amplitude:
            fits = {id(model): at_amplitude(model, amplitude, top) for model in flames}
            flames = [fits[id(model)] for model in flames]
        loop = LinearLoop(AcousticResponse(combustor.acoustics), flames)
        roots = loop.of_the_rig(loop.eigenvalues((min_frequency, top), (-growth, growth)))
        faster = loop.growing(top, growth)
    faster = faster[faster.imag >= 2 * np.pi * min_frequency]
    if len(faster) and max_growth is None:
        roots, growth = np.array(sorted([*roots, *faster], key=np.imag)), faster.real.max()
    elif len(faster):
        fastest = faster[faster.real.argmax()]
        warnings.append(
            f"A mode at {fastest.imag / (2 * np.pi):.5g} Hz grows at {fastest.real:.4g} 1/s, "
            "beyond the window."
        )
    if amplitude:
        roots = np.where(roots.imag > 0, corrected(loop, roots), roots)
    found = list(map(Mode.at, roots))
    arrays = {
        "frequency": Variable(roots.imag / (2 * np.pi), ("mode",), "Hz"),
        "growth_rate": Variable(roots.real, ("mode",), "1/s"),
    }
    return ModesResult(
        modes=tuple(found),
        beyond=tuple(Mode.at(s) for s in faster if s.real > growth),
        min_frequency=min_frequency,
        max_frequency=top,
        max_growth=growth,
        amplitude=amplitude,
        facts=dict(combustor.acoustics.facts),
        layout=geometry_of(combustor.acoustics),
        warnings=distinct(*warnings, *_cautions(combustor, found, amplitude, top)),
        provenance=combustor.provenance,
        arrays=arrays | (mode_shapes(combustor.acoustics, loop, roots) if shapes and found else {}),
    )


def _cautions(
    combustor: Combustor, found: list[Mode], amplitude: float, window: float
) -> list[str | None]:
    cautions, limit = list[str | None](), combustor.acoustics.max_frequency
    if any(mode.frequency > limit for mode in found):
        cautions.append(
            f"The acoustic model ends at {limit:.5g} Hz; the modes above are not to be trusted."
        )
    for port, model in zip(combustor.acoustics.flames, combustor.flames, strict=True):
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
