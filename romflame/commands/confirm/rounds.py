"""The state of a confirmation, which each record moves on by one round."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import exp

from romflame.case.combustor import Combustor
from romflame.commands.confirm.correction import CorrectedCycle
from romflame.commands.confirm.discrepancy import CorrectedFlame, Discrepancy
from romflame.commands.confirm.next_run import Plan
from romflame.commands.confirm.observations import Observation, RecordFindings, read_run
from romflame.commands.confirm.result import ForcedRun
from romflame.freqdomain.harmonic_balance import Orbit
from romflame.learning.near_cycle import settling_time
from romflame.learning.plateaus import in_phase
from romflame.learning.records import FlameRecord

_OTHER_FORCING, _OTHER_FREQUENCY = 0.05, 0.005
"""u is not what was asked for if its harmonics, or its frequency, are off by these shares."""
_DRIFT = 0.1
"""The change of q that still counts as settled, over the tolerance."""


@dataclass(frozen=True, eq=False)
class Confirmation:
    combustor: Combustor
    predicted: Orbit
    tolerance: float
    settling: float
    """The time in s that the flame is expected to take to settle."""
    plan: Plan
    observations: tuple[Observation, ...] = ()
    cycle: CorrectedCycle | None = None
    runs: tuple[ForcedRun, ...] = ()
    warnings: tuple[str, ...] = ()

    @classmethod
    def begin(cls, combustor: Combustor, predicted: Orbit, tolerance: float) -> "Confirmation":
        settling = settling_time(combustor.flames[0], predicted.frequency)
        plan = Plan.first(predicted.frequency, predicted.u[0], settling)
        return cls(combustor, predicted, tolerance, settling, plan)

    @property
    def orbit(self) -> Orbit:
        return self.cycle.orbit if self.cycle else self.predicted

    @property
    def confirmed(self) -> bool:
        return bool(self.cycle and self.cycle.exists and self.cycle.half_width <= self.tolerance)

    def estimate(self) -> dict[str, float]:
        """The frequency and the amplitude, with the interval of that where there is one."""
        amplitude = float(abs(self.orbit.u[0, 1]))
        values = {"frequency": self.orbit.frequency, "amplitude": amplitude}
        if not (self.cycle and self.cycle.exists):
            return values
        factor = exp(min(self.cycle.half_width, 5))
        return values | {
            "amplitude_lower": amplitude / factor,
            "amplitude_upper": amplitude * factor,
        }

    def after(self, record: FlameRecord) -> "Confirmation":
        model, harmonics = self.combustor.flames[0], self.predicted.u.shape[1] - 1
        reading = read_run(
            record, model, self.plan.frequency, harmonics, self.settling, _DRIFT * self.tolerance
        )
        # A flame that needed longer this time will need it next time too.
        waits = [each.lead for each in reading.observations if each.lead > 2 * self.settling]
        waits += [2 * each.duration for each in reading.unsettled]
        settling = max(self.plan.settling, *waits, self.settling)
        observations, cycle = self.observations + reading.observations, self.cycle
        plan = replace(self.plan, settling=settling)
        if reading.observations:
            flame = CorrectedFlame(model, Discrepancy(observations, self.settling))
            cycle = CorrectedCycle.solve(self.combustor, flame, self.predicted, self.orbit)
            plan = Plan.after(cycle, settling, self.tolerance)
        following = replace(self, observations=observations, cycle=cycle, plan=plan)
        other_forcing = _other_forcing(reading, self.plan)
        run = ForcedRun(
            name=record.name,
            duration=record.duration - record.dt,
            plateaus=len(reading.observations),
            settled=not reading.unsettled,
            as_asked=not other_forcing,
            **following.estimate(),
        )
        texts = (f"{record.name}: {text}" for text in (*other_forcing, *_unsettled(reading)))
        warnings = (*self.warnings, *record.warnings, *texts)
        return replace(following, runs=(*self.runs, run), warnings=warnings)


def _other_forcing(reading: RecordFindings, plan: Plan) -> list[str]:
    found = [(each.frequency, each.u) for each in reading.observations]
    found += [(p.frequency, in_phase(p.u, p.u).mean(axis=0)) for p in reading.unsettled]
    asked, amplitude = plan.u[0, 1:], abs(plan.u[0, 1])
    wanted = f"{plan.frequency:.5g} Hz and amplitude {amplitude:.3g}"
    if not found:
        return [
            f"u is not what was asked for: it is nowhere periodic near {wanted}, so the record is "
            "not used. Check the inlet, the column of u, and the choice of cycle."
        ]
    frequency, u = min(found, key=lambda each: abs(each[1][1:] - asked).max())
    deviations = abs(u[1:] - asked) / amplitude
    if deviations.max() < _OTHER_FORCING and abs(frequency / plan.frequency - 1) < _OTHER_FREQUENCY:
        return []
    order = int(deviations.argmax()) + 1
    harmonic = f", and harmonic {order} is off by {deviations.max():.0%} of that" * (order > 1)
    return [
        f"u is not what was asked for: it has {frequency:.5g} Hz and amplitude {abs(u[1]):.3g}"
        f"{harmonic}; expected {wanted}. The record is used as it is, but only forcing that "
        "reaches the flame unchanged can confirm the cycle."
    ]


def _unsettled(reading: RecordFindings) -> Iterator[str]:
    if count := len(reading.unsettled):
        yield (
            f"q has not settled on {count} of {count + len(reading.observations)} plateaus, which "
            "are not used: it still drifts, or the record ends too soon. The next run holds each "
            "plateau for longer."
        )
