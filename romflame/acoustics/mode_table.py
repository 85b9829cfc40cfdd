"""From a table of modes to a state space. `ModeTable` has the equations."""

import numpy as np

from romflame.acoustics.gas import Gas
from romflame.acoustics.rig import ModeTable
from romflame.arrays import Reals
from romflame.errors import InputError
from romflame.io import Dataset
from romflame.signals.rational import StateSpace


def table_state_space(kind: ModeTable, gas: Gas, data: Dataset, names: list[str]) -> StateSpace:
    """Each mode has two states, ω ∫η dt and η. `names` are the columns of the outputs."""
    if gas.gamma == "air":
        raise InputError("a mode table needs gas.gamma as a number, that of the gas at the flames")
    key = _required(data, "frequency", "freq", "f")
    rows = int(np.prod(data.shape(key)))
    omega = 2 * np.pi * _column(data, key, rows, "Hz", positive=True)
    damping = _damping(data, omega)
    flames = len(kind.inputs)
    shapes = np.array([_column(data, name, rows) for name in names])
    heating = (
        (gas.gamma - 1) * _per_flame(kind, "power") * shapes[:flames] / _volume(kind, data, rows)
    )
    moving = -_gradients(kind, data, names[:flames], shapes[:flames]) / _per_flame(
        kind, "mass_flux"
    )

    first, second = np.arange(0, 2 * rows, 2), np.arange(1, 2 * rows, 2)
    a = np.zeros((2 * rows, 2 * rows))
    b, c = np.zeros((2 * rows, flames)), np.zeros((len(names), 2 * rows))
    a[first, second], a[second, second] = omega, -2 * damping
    a[second, first] = -(omega**2 + damping**2) / omega
    b[second], c[:flames, first], c[flames:, second] = heating.T, moving / omega, shapes[flames:]
    return StateSpace(a, b, c, np.zeros((len(names), flames)))


def _required(data: Dataset, *aliases: str) -> str:
    if (key := data.find(*aliases)) is None:
        raise data.refusal(f"expected a column named {aliases[0]!r}, found none")
    return key


def _column(
    data: Dataset, key: str, rows: int, unit: str | None = None, positive: bool = False
) -> Reals:
    values = data.array(key, unit)
    if values.size != rows or np.squeeze(values).ndim > 1 or not rows:
        raise data.refusal(f"expected {key!r} to have a value for each of {rows} modes")
    if np.iscomplexobj(values) and values.imag.any():
        raise InputError(
            f"{data.path}: expected real numbers in {key!r}, found complex ones; give a pair of "
            "spinning modes as two standing ones, or hand over a state space"
        )
    column = np.asarray(values.real.ravel(), float)
    if positive and column.min() <= 0:
        row = int(column.argmin())
        raise InputError(f"{data.place(key, row)}: expected more than 0, found {column[row]:g}")
    return column


def _damping(data: Dataset, omega: Reals) -> Reals:
    """In 1/s of amplitude."""
    key = _required(data, "damping", "damping rate", "decay rate", "growth rate", "damping ratio")
    if key == data.find("damping ratio"):
        return _column(data, key, len(omega), "1") * omega
    return _column(data, key, len(omega), "1/s") * (-1 if key == data.find("growth rate") else 1)


def _volume(kind: ModeTable, data: Dataset, rows: int) -> Reals:
    key = data.find("volume")
    if (key is None) == (kind.volume is None):
        found = "both" if key else "neither"
        raise data.refusal(f"expected one of the key `volume` and such a column, found {found}")
    if key is None:
        return np.full(rows, kind.volume)
    return _column(data, _in_unit(data, key, "m3", "m^3", "m³"), rows, positive=True)


def _in_unit(data: Dataset, key: str, *spellings: str) -> str:
    if (unit := data.unit(key)) not in (None, *spellings):
        raise InputError(f"{data.path}: expected {key!r} in {spellings[0]}, found {unit!r}")
    return key


def _gradients(kind: ModeTable, data: Dataset, flames: list[str], shapes: Reals) -> Reals:
    """∂ψ/∂x along the flow, where each flame's u is taken: [flames, modes]."""
    keys = [data.find(f"{name} gradient") for name in flames]
    if kind.effective_length is not None and not any(keys):
        return shapes / _per_flame(kind, "effective_length")
    if kind.effective_length is not None or not all(keys):
        example = flames[keys.index(None) if None in keys else 0]
        raise data.refusal(
            "expected either the key `effective_length`, or a column such as "
            f"'{example}_gradient' for every flame"
        )
    columns = [_in_unit(data, key, "1/m", "Pa/m") for key in filter(None, keys)]
    return np.array([_column(data, key, shapes.shape[1]) for key in columns])


def _per_flame(kind: ModeTable, key: str) -> Reals:
    values = np.array(getattr(kind, key), float)
    if values.ndim and len(values) != len(kind.inputs):
        raise InputError(
            f"{key}: expected one number, or one for each of the {len(kind.inputs)} inputs, "
            f"found {len(values)}"
        )
    return values.reshape(-1, 1)
