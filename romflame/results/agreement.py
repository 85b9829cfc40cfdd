"""Holding a figure to another: to a measurement, or to the same figure found another way."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, Self

from romflame.case.reference import Reference
from romflame.page.tables import Table, cell_text
from romflame.results.result import Record

_FAINT = 0.02
"""A harmonic below this share of the fundamental is compared as if it were that strong."""


class Agreement(Record):
    quantity: str
    against: str
    found: float | str | None
    expected: float | str | None
    deviation: float | None = None
    """Relative to the expected value, or in 1/s for a growth rate."""
    tolerance: float | None = None
    passed: bool

    @classmethod
    def of(
        cls,
        quantity: str,
        against: str,
        found: float | None,
        expected: float | None,
        tolerance: float,
        scale: float | None = None,
    ) -> Self:
        """The deviation is the difference over `scale`, by default the expected value."""
        deviation = None
        if found is not None and expected is not None:
            deviation = (found - expected) / (scale or expected or 1)
        passed = deviation is not None and abs(deviation) <= tolerance
        values: dict[str, Any] = {"found": found, "expected": expected, "deviation": deviation}
        return cls(quantity=quantity, against=against, tolerance=tolerance, passed=passed, **values)

    @classmethod
    def of_state(cls, against: str, found: str, expected: str) -> Self:
        passed = found == expected
        return cls(quantity="state", against=against, found=found, expected=expected, passed=passed)

    def shown(self, value: float | None) -> str | None:
        if value is None:
            return None
        return f"{value:.3g} 1/s" if self.quantity == "growth rate" else f"{100 * value:.3g}%"

    def complaint(self) -> str:
        off = f", off by {self.shown(self.deviation)}" if self.deviation is not None else ""
        found = "not defined" if self.found is None else cell_text(self.found)
        allowed = f" where {self.shown(self.tolerance)} is allowed" if off else ""
        return (
            f"The {self.quantity} is {found}, but {self.against} has "
            f"{cell_text(self.expected)}{off}{allowed}."
        )


def complaints(agreements: Sequence[Agreement]) -> list[str]:
    return [agreement.complaint() for agreement in agreements if not agreement.passed]


def agreement_tables(title: str, agreements: Sequence[Agreement]) -> list[Table]:
    columns = ("quantity", "against", "found", "expected", "deviation", "tolerance", "agrees")
    rows = [
        (
            a.quantity,
            a.against,
            a.found,
            a.expected,
            a.shown(a.deviation),
            a.shown(a.tolerance),
            a.passed,
        )
        for a in agreements
    ]
    return [Table(title, columns, rows)] if rows else []


class Judged(Protocol):
    @property
    def state(self) -> str: ...
    @property
    def frequency(self) -> float | None: ...
    @property
    def growth_rate(self) -> float | None: ...
    @property
    def harmonics(self) -> Mapping[str, Sequence[float]] | None: ...


def against_reference(result: Judged, reference: Reference | None) -> tuple[Agreement, ...]:
    if reference is None:
        return ()
    allowed, name = reference.tolerance, "the reference"
    wanted: list[float | None] = [*(reference.harmonics or [None])]
    wanted[0] = reference.amplitude or wanted[0]
    # An amplitude is that of a limit cycle, unless the reference says otherwise.
    state = reference.state or ("limit_cycle" if wanted[0] else None)
    checks = [Agreement.of_state(name, result.state, state)] if state else []
    if reference.frequency:
        values = result.frequency, reference.frequency, allowed.frequency
        checks.append(Agreement.of("frequency", name, *values))
    if reference.growth_rate is not None:
        values = result.growth_rate, reference.growth_rate, allowed.growth_rate
        checks.append(Agreement.of("growth rate", name, *values, scale=1.0))
    signals = result.harmonics or {}
    probe = reference.probe or next(iter(signals), "u")
    amplitudes = dict(enumerate(() if result.state == "growing" else signals.get(probe, ())))
    for k, expected in enumerate(wanted if wanted[0] else []):
        quantity = f"harmonic {k + 1} of {probe}" if k else f"amplitude of {probe}"
        tolerance = allowed.harmonics if k else allowed.amplitude
        scale = max(expected or 0, _FAINT * (wanted[0] or 0))
        checks.append(Agreement.of(quantity, name, amplitudes.get(k), expected, tolerance, scale))
    return tuple(checks)
