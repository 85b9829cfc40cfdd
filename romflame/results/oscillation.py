"""The part of a result that `run` and `analyse` share: a signal, and the verdict on it."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from romflame.acoustics.model import Acoustics
from romflame.arrays import Reals
from romflame.io.result_file import Variable
from romflame.page.tables import Table
from romflame.results.agreement import Agreement, agreement_tables
from romflame.results.result import Result
from romflame.signals.classify import State, Verdict

if TYPE_CHECKING:
    import pandas as pd


_SIZES = {"amplitude", "harmonics"}


class OscillationResult(Result):
    """A signal over time, and the verdict on it."""

    state: State
    """What the signal does in the end."""
    frequency: float | None = None
    """The fundamental in Hz; of the least damped mode, if the state is stable."""
    amplitude: float | None = None
    """Of the judged signal at the fundamental, when the record ends."""
    growth_rate: float | None = None
    """In 1/s, while the amplitude was small."""
    second_frequency: float | None = None
    """The strongest other line of a quasi-periodic state, in Hz."""
    harmonics: dict[str, tuple[float, ...]] | None = None
    """Amplitudes by signal, the fundamental first. `arrays["harmonics"]` has their phases too."""
    duration: float
    """In s."""
    dt: float
    """The time step, in s."""
    judged: str
    """The name of the signal that the verdict is on."""
    reference: tuple[Agreement, ...] = ()
    """How a prediction compares with a measurement."""

    @property
    def lasting(self) -> dict[str, Any]:
        """The verdict's figures, without the amplitudes at which a growing run happened to stop."""
        names = {"state", "frequency", "growth_rate"}
        return self.model_dump(include=names | (set() if self.state == "growing" else _SIZES))

    @property
    def time(self) -> Reals:
        """The instants of the samples, in s."""
        return self.arrays["time"].values

    @property
    def signals(self) -> dict[str, Reals]:
        """Every recorded signal, at the instants of `time`."""
        recorded = self.arrays.items()
        return {k: v.values for k, v in recorded if v.dims == ("time",) and k != "time"}

    def to_dataframe(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.signals, index=pd.Index(self.time, name="time"))

    def headline(self) -> str:
        at = f" at {self.frequency:.5g} Hz" if self.frequency else ""
        size = f", amplitude {self.amplitude:.4g}" if self.amplitude else ""
        rate = "" if self.growth_rate is None else f", growth rate {self.growth_rate:.4g} 1/s"
        match self.state:
            case "limit_cycle":
                return f"Limit cycle{at}{size}."
            case "stable" if self.amplitude:
                return f"Stable{rate}; it answers the loudspeaker{at}{size}."
            case "stable":
                return f"Stable; the least damped mode is{at}{rate}." if at else "Stable."
            case "growing":
                return f"Growing{' without oscillating' if self.frequency == 0 else at}{rate}."
            case "quasi_periodic":
                return f"Quasi-periodic{at} and {self.second_frequency:.5g} Hz{size}."
            case "irregular":
                return f"Irregular, strongest{at}{size}."
            case "undetermined":
                return "Undetermined."
            case "diverged":
                return f"Diverged after {self.duration:.4g} s{at}{rate}."
        return f"Unsettled after {self.duration:.4g} s{at}{size}."

    def tables(self) -> list[Table]:
        rows: list[tuple[str, object]] = [
            ("state", self.state),
            ("frequency (Hz)", self.frequency),
            (f"amplitude of {self.judged}", self.amplitude),
            ("growth rate (1/s)", self.growth_rate),
            ("duration (s)", self.duration),
            ("time step (s)", self.dt),
        ]
        tables = [Table("Verdict", (), rows)]
        if self.harmonics:
            names = [str(name) for name in self.arrays["signal"].values]
            amplitudes = abs(self.arrays["harmonics"].values).tolist()
            orders = [f"{k + 1}f" if k else "f" for k in range(len(amplitudes[0]))]
            rows_of = zip(names, amplitudes, strict=True)
            each = [(name, self.arrays[name].units, *row) for name, row in rows_of]
            tables.append(Table("Harmonics (peak amplitudes)", ("signal", "units", *orders), each))
        return tables + agreement_tables("Against the reference", self.reference)


def signal_units(acoustics: Acoustics) -> dict[str, str]:
    """The signals of a combustor: each flame's u, then each flame's q, then the probes."""
    units = {f"{port.name}.{signal}": "1" for signal in "uq" for port in acoustics.flames}
    return units | {sensor.name: sensor.units for sensor in acoustics.sensors}


def named_harmonics(acoustics: Acoustics, rows: Iterable[Any], judged: int = 0) -> dict[str, Any]:
    """A row for each signal, by name. Those of the `judged` flame are plain `u` and `q`."""
    named = dict(zip(signal_units(acoustics), rows, strict=True))
    first = [port.name for port in acoustics.flames[judged : judged + 1]]
    take = named.get if acoustics.sectors else named.pop
    return {signal: take(f"{name}.{signal}") for name in first for signal in "uq"} | named


def measured(
    verdict: Verdict, signals: Mapping[str, Reals], dt: float, count: int, judged: int = 0
) -> tuple[dict[str, Any], dict[str, Variable]]:
    """The fields and arrays of a verdict, which was made on the signal at the position `judged`."""
    fields: dict[str, Any] = {
        "state": verdict.state,
        "frequency": verdict.frequency,
        "growth_rate": verdict.growth_rate,
        "second_frequency": verdict.second_frequency,
        "dt": dt,
        "judged": list(signals)[judged],
    }
    rows = list(signals.values())
    values = verdict.harmonics(rows[judged:] + rows[:judged], dt, count)
    if values is None:
        return fields, {}
    fields["amplitude"] = abs(values[0, 0])
    values = np.roll(values, judged, axis=0)
    fields["harmonics"] = dict(zip(signals, abs(values).tolist(), strict=True))
    return fields, {
        "signal": Variable(np.array(list(signals)), ("signal",)),
        "harmonic": Variable(np.arange(values.shape[1]) + 1, ("harmonic",)),
        "harmonics": Variable(values, ("signal", "harmonic"), "those of each signal"),
    }
