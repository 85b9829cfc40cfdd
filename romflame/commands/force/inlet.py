"""The table of velocities that a CFD solver reads at its inlet."""

from collections.abc import Mapping

from romflame.arrays import Reals
from romflame.io import csv_text


def inlet_table(time: Reals, signals: Mapping[str, Reals], velocity: float | None) -> str:
    """CSV with the time and each u; or ū (1 + u) in m/s, if ū is given as `velocity`."""
    # Rounding shortens the table, and leaves more digits than a solver resolves.
    columns = {"time [s]": time.round(15)}
    for name, u in signals.items():
        values = velocity * (1 + u) if velocity else u
        columns[f"{name} [m/s]" if velocity else name] = values.round(12)
    return csv_text(columns)
