"""Acoustics from another tool: a state space or a table of modes, as a system without delays."""

import re
from collections import Counter
from functools import partial
from math import pi, prod

import numpy as np

from romflame.acoustics.delay_system import Fluctuation, SystemBuilder
from romflame.acoustics.gas import Gas
from romflame.acoustics.modal import modal_form
from romflame.acoustics.mode_table import table_state_space
from romflame.acoustics.model import Acoustics, FlamePort, Sensor
from romflame.acoustics.rig import ModeTable, StateSpaceFile
from romflame.arrays import Complexes, Reals
from romflame.errors import InputError
from romflame.io import Dataset
from romflame.signals.rational import StateSpace

_KICKED = 0.8  # the kick is flat up to this share of the highest frequency
_OUTPUT = re.compile(r"([^./\[\]]+?)(?:\s*\[([^\[\]]*)\])?")


def imported(
    kind: StateSpaceFile | ModeTable, gas: Gas, data: Dataset, max_frequency: float | None
) -> Acoustics:
    names, units = _outputs(kind)
    if isinstance(kind, ModeTable):
        system = table_state_space(kind, gas, data, names)
        units = ["Pa"] * len(names)
    else:
        system = _matrices(kind, data)
    system, poles, coupled = modal_form(system)
    lowest, highest = _frequency_range(poles, data)

    builder, count = SystemBuilder(), len(kind.inputs)
    heat, disturbances = ([builder.input() for _ in range(count)] for _ in range(2))
    inputs = [
        Fluctuation(dict.fromkeys(pair, 1.0)) for pair in zip(heat, disturbances, strict=True)
    ]
    outputs = builder.driven(system, inputs)
    each = zip(_flame_names(kind, names), heat, outputs, kind.inputs, strict=False)
    ports = [FlamePort(name, q, u, model=model) for name, q, u, model in each]
    return Acoustics(
        system=builder.finished(),
        flames=tuple(ports),
        sensors=tuple(map(Sensor, names[count:], outputs[count:], units[count:])),
        disturbances=tuple(disturbances),
        max_frequency=max_frequency or highest / _KICKED,
        slowest_period=1 / lowest,
        warnings=tuple(_cautions(poles - kind.damping, coupled)),
        facts={"states": len(poles), "highest_mode": highest},
    )


def _outputs(kind: StateSpaceFile | ModeTable) -> tuple[list[str], list[str]]:
    names, units = [], []
    for output in kind.outputs:
        if not (match := _OUTPUT.fullmatch(output)):
            raise InputError(
                f'outputs: expected a name without dots or slashes, as in "mic" or "mic [Pa]", '
                f"found {output!r}"
            )
        names.append(match[1])
        units.append(match[2] or "")
    # In a table the names are those of columns, so not even "u" can stand twice.
    flames = names[: len(kind.inputs)] if isinstance(kind, ModeTable) else _flame_names(kind, names)
    every = flames + names[len(kind.inputs) :]
    if repeated := [name for name, count in Counter(every).items() if count > 1]:
        raise InputError(f"outputs: expected different names, found {repeated[0]!r} twice")
    return names, units


def _flame_names(kind: StateSpaceFile | ModeTable, outputs: list[str]) -> list[str]:
    """Its output's name; or for a plain "u" its model's, with its position if that is shared."""
    own = [
        re.sub("[./]", "_", model) + (str(i) if kind.inputs.count(model) > 1 else "")
        for i, model in enumerate(kind.inputs)
    ]
    return [model if name == "u" else name for name, model in zip(outputs, own, strict=False)]


def _optional(data: Dataset, key: str) -> str | None:
    """Only in this letter case, since a saved workspace may have a diameter d beside its A."""
    name = data.find(key)
    return name if name and name.rpartition("/")[2] == key else None


def _optional_matrix(data: Dataset, key: str) -> str | None:
    """In the letter case of A; or in the other, if it is more than one number."""
    own, other = (key, key.lower()) if _optional(data, "A") else (key.lower(), key)
    name = _optional(data, other)
    return _optional(data, own) or (name if name and prod(data.shape(name)) > 1 else None)


def _check_continuous(data: Dataset) -> None:
    for key in ("Ts", "dt", "InputDelay", "OutputDelay", "InternalDelay"):
        name = _optional(data, key)
        values = np.ravel(data.array(name) if name else data.attributes.get(key, 0))
        if (values != 0).any():
            raise data.refusal(
                f"expected a model in continuous time without delays, found {key} = "
                f"{values[values != 0][0]}; convert it first, as with MATLAB's d2c or pade"
            )


def _matrices(kind: StateSpaceFile, data: Dataset) -> StateSpace:
    _check_continuous(data)
    d_key, e_key = (_optional_matrix(data, key) for key in "DE")
    states = round(np.sqrt(data.array("A").size))
    if not states:
        raise data.refusal("expected at least one state, found an empty A")
    inputs, outputs = len(kind.inputs), len(kind.outputs)
    matrix = partial(_matrix, data, transposed=bool(kind.transposed))
    a = matrix("A", (states, states), "a square")
    b = matrix("B", (states, inputs), "a row per state and a column per name in inputs")
    c = matrix("C", (outputs, states), "a row per name in outputs and a column per state")
    if kind.transposed is None and _may_be_transposed(data, a):
        raise InputError(
            f"{data.path}: the shapes of B and C do not show whether A is stored transposed. Set "
            "transposed = true if MATLAB's h5write wrote the file, and false if Python did"
        )
    d: Reals = np.zeros((outputs, inputs))
    if d_key and data.array(d_key).any():
        d = matrix(d_key, (outputs, inputs), "a row per name in outputs and a column per input")
    if e_key and data.array(e_key).size:
        e = matrix(e_key, (states, states), "the shape of A")
        rows = np.maximum(abs(e).max(axis=1, keepdims=True), 1e-300)
        if (rank := np.linalg.matrix_rank(e / rows)) < states:
            raise data.refusal(
                f"expected an E that can be inverted, found rank {rank} of {states}; eliminate "
                "the algebraic states first, as with MATLAB's ss(sys, 'explicit')"
            )
        a, b = np.hsplit(np.linalg.solve(e / rows, np.hstack([a, b]) / rows), [states])
    return StateSpace(a, b, c, d)


def _may_be_transposed(data: Dataset, a: Reals) -> bool:
    """Unlike a .mat or .npz file, HDF5 does not say in which order its writer keeps matrices."""
    fit_either_way = all(data.shape(key) == data.shape(key)[::-1] for key in "BC")
    in_hdf5 = data.path.suffix.lower() not in (".mat", ".npz")
    return fit_either_way and in_hdf5 and not np.array_equal(a, a.T)


def _matrix(
    data: Dataset, key: str, shape: tuple[int, int], meaning: str, transposed: bool
) -> Reals:
    values = data.array(key).T if transposed else data.array(key)
    if np.iscomplexobj(values) and values.imag.any():
        raise InputError(f"{data.path}: expected real numbers in {key}, found complex ones")
    is_vector = values.ndim < 2 and 1 in shape and values.size == shape[0] * shape[1]
    if values.shape != shape and not is_vector:
        turned = (
            "; it looks transposed, as MATLAB's h5write leaves all matrices, A included. If so, "
            f"set transposed = {str(not transposed).lower()}"
        )
        raise InputError(
            f"{data.path}: expected {key} to be {shape[0]} x {shape[1]}, {meaning}, found "
            f"{' x '.join(map(str, values.shape)) or 'one number'}"
            + (turned if values.shape == shape[::-1] else "")
        )
    return np.asarray(values.real, float).reshape(shape)


def _frequency_range(poles: Complexes, data: Dataset) -> tuple[float, float]:
    """In Hz: of the modes that resonate, or else of the rates of those that do not."""
    rates = abs(poles)
    moving = rates > 1e-6 * rates.max()
    resonant = moving & (abs(poles.imag) > abs(poles.real))
    if not moving.any():
        raise InputError(f"{data.path}: expected acoustic modes, found only poles at zero")
    rates = abs(poles.imag[resonant]) if resonant.any() else rates[moving]
    return float(rates.min() / (2 * pi)), float(rates.max() / (2 * pi))


def _cautions(poles: Complexes, coupled: int) -> list[str]:
    cautions, worst = [], poles[poles.real.argmax()]
    if worst.real > 1e-7 * abs(poles).max():
        cautions.append(
            f"The imported acoustics grow without any flame, by {worst.real:.4g} 1/s at "
            f"{abs(worst.imag) / (2 * pi):.5g} Hz."
        )
    if coupled > 50:
        cautions.append(
            f"{coupled} of the {len(poles)} states have no well-conditioned modal form and stay "
            "coupled, which is exact but slow; a reduced model would run faster."
        )
    return cautions
