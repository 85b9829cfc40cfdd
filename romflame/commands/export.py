"""`export`: a live network of another framework, as a model file that describes itself."""

import inspect
from collections.abc import Callable
from functools import partial
from math import prod
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from romflame.arrays import Reals
from romflame.case.load import flame_in
from romflame.errors import InputError, located
from romflame.hooks import Registry, installed_registry
from romflame.io import ModelInfo, model_bytes, new_session, write_files
from romflame.settings import NonNegative, Positive, Settings, validated

_Size = Annotated[int, Field(ge=1, le=20_000)]


class _Arguments(Settings):
    dt: Positive
    band: Positive | Literal["none"]
    taps: _Size | None
    order: Literal["newest_first", "oldest_first"] | None
    amplitude_range: tuple[NonNegative, Positive] | None
    shape: tuple[_Size, ...] | None


def export(
    network: Any,
    path: str | Path,
    *,
    dt: float,
    band: float | Literal["none"],
    taps: int | None = None,
    order: Literal["newest_first", "oldest_first"] | None = None,
    state: Any = None,
    amplitude_range: tuple[float, float] | None = None,
    shape: tuple[int, ...] | None = None,
    registry: Registry | None = None,
) -> Path:
    """Write a torch module as an ONNX flame that needs no keys but its path.

    The module either maps a history of u to q, or takes one sample at a time:
    `q, next_state = network(u, state)`. The file is compared with the module before it is written.

    Parameters
    ----------
    network
        The module. It is left as it is.
    path
        The file to write.
    dt
        The time between two samples of u, in s.
    band
        The highest frequency that it was trained on, in Hz, or "none".
    taps
        The number of samples in the history.
    order
        The order of those samples.
    state
        In place of `taps` and `order`: the state as the module takes it, a tensor or a tuple of
        tensors, for a batch of one. Only the shapes are used.
    amplitude_range
        The lowest and the highest peak of u that it was trained on.
    shape
        That of one history or one sample as the module takes it, without the batch: (taps, 1) for
        an LSTM over a window. By default it is (taps,), or (1,) with a `state`.
    registry
        The plugins that offer exporters. By default, those that are installed.

    Returns
    -------
    Path
        The file that was written.
    """
    keys = {"dt": dt, "band": band, "taps": taps, "order": order, "shape": shape}
    given = validated(_Arguments, keys | {"amplitude_range": amplitude_range})
    if [given.taps is None, given.order is None] != [state is not None] * 2:
        raise InputError(
            "expected `taps` and `order` for a network on a history of u, or else `state` alone "
            "for one that takes a step at a time"
        )
    taps = given.taps or 1
    if prod(shape := given.shape or (taps,)) != taps:
        raise InputError(f"shape: expected one that holds {taps} samples of u, found {shape}")
    exporter = _exporter_of(network, state is not None, registry or installed_registry())

    random = np.random.default_rng(0)
    sizes = np.geomspace(0.01, 1.5, 64)[:, None]
    if state is None:
        u = random.uniform(-1, 1, (64, taps)) * sizes
        u[::2] = np.cumsum(u[::2], axis=1) / np.sqrt(taps)  # smooth histories too
        model, expected = exporter(u.astype(np.float32), order == "oldest_first", shape)
    else:
        u = (random.uniform(-1, 1, (64, 1)) * sizes).repeat(4)
        model, expected = exporter(u.astype(np.float32), True, shape, state=state)
    names = [value.name for value in model.graph.input if value.name != "u"]
    info = ModelInfo(
        dt=given.dt,
        band=None if given.band == "none" else given.band,
        band_limited=False,
        amplitude_range=given.amplitude_range,
        state=None if state is None else {name: f"{name}_next" for name in names},
        provenance={"exported_from": type(network).__name__},
    )
    with located("nothing was written"):
        content = model_bytes(model, info)
        found = _answer(new_session(content), u.astype(np.float32), info.state)
        error = float(abs(found - expected).max()) if found.shape == expected.shape else np.inf
        if not error <= 1e-4 * expected.std() + 1e-5 * abs(expected).max():
            raise InputError(
                f"the exported graph differs from the network by {error:.3g}; the network may be "
                "random, branch on its input, or keep a state of its own"
            )
        flame_in(content)
    path = Path(path)
    return write_files(path.parent, {path.name: content})[0]


def _exporter_of(network: Any, stateful: bool, registry: Registry) -> Callable[..., Any]:
    exporters = registry.exporters
    packages = (kind.__module__.partition(".")[0] for kind in type(network).__mro__)
    exporter = next((exporters[package] for package in packages if package in exporters), None)
    if exporter is None:
        raise InputError(
            f"expected a live network of {' or '.join(exporters)} as the first argument, found a "
            f"{type(network).__name__}. Write other networks with their own library's ONNX "
            "converter, such as skl2onnx, and load that file as a flame of type `onnx`"
        )
    if stateful and "state" not in inspect.signature(exporter).parameters:
        raise InputError(f"state: the exporter for a {type(network).__name__} does not take one")
    return partial(exporter, network)


def _answer(session: Any, u: Any, state: dict[str, str] | None) -> Reals:
    """The graph's q for histories, or for a signal from a state of zeros."""
    if state is None:
        return np.asarray(session.run(None, {"u_history": u})[0])
    feed, q = {value.name: np.zeros(value.shape, np.float32) for value in session.get_inputs()}, []
    for sample in u:
        feed["u"].fill(sample)
        answer, *following = session.run(["q", *state.values()], feed)
        feed |= zip(state, following, strict=True)
        q.append(answer[0])
    return np.array(q)
