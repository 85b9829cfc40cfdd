"""`export`: a live network of another framework, as a model file that describes itself."""

from pathlib import Path
from typing import Any, Literal

import numpy as np

from romflame.case.load import flame_in
from romflame.errors import InputError
from romflame.hooks import Registry, installed_registry
from romflame.io import ModelInfo, model_bytes, new_session, write_files
from romflame.settings import validated


def export(
    network: Any,
    path: str | Path,
    *,
    dt: float,
    taps: int,
    order: Literal["newest_first", "oldest_first"],
    band: float | Literal["none"],
    amplitude_range: tuple[float, float] | None = None,
    shape: tuple[int, ...] | None = None,
    registry: Registry | None = None,
) -> Path:
    """Write a torch module that maps `taps` samples of u, `dt` apart, to q.

    `shape` is that of one history as the network takes it, such as (taps, 1) for an LSTM. The
    file is checked against the network before it is written, and needs no keys but its path.
    """
    if order not in ("newest_first", "oldest_first"):
        raise InputError(f"order: expected 'newest_first' or 'oldest_first', found {order!r}")
    shape = shape or (taps,)
    if taps < 1 or np.prod(shape) != taps:
        raise InputError(f"expected a shape that holds the {taps} taps, found {shape}")
    keys = {"dt": dt, "band": None if band == "none" else band, "amplitude_range": amplitude_range}
    origin = {"provenance": {"exported_from": type(network).__name__}, "band_limited": False}
    info = validated(ModelInfo, keys | origin)
    exporters = (registry or installed_registry()).exporters
    packages = (kind.__module__.partition(".")[0] for kind in type(network).__mro__)
    exporter = next((exporters[package] for package in packages if package in exporters), None)
    if exporter is None:
        raise InputError(
            f"expected a live network of {' or '.join(exporters)} as the first argument, found a "
            f"{type(network).__name__}. Write other networks with their own library's ONNX "
            "converter, such as skl2onnx, and load that file as a flame of type `onnx`"
        )

    random = np.random.default_rng(0)
    histories = random.uniform(-1, 1, (64, taps)) * np.geomspace(0.01, 1.5, 64)[:, None]
    histories[::2] = np.cumsum(histories[::2], axis=1) / np.sqrt(taps)  # smooth ones too
    histories = histories.astype(np.float32)
    model, expected = exporter(network, histories, order == "oldest_first", shape)
    content = model_bytes(model, info)
    found = new_session(content).run(None, {"u_history": histories})[0]
    error = float(abs(found - expected).max()) if found.shape == expected.shape else np.inf
    if not error <= 1e-4 * expected.std() + 1e-5 * abs(expected).max():
        raise InputError(
            f"the exported graph differs from the network by {error:.3g}, so nothing was written; "
            "the network may be random, or branch on its input"
        )
    flame_in(content)  # what cannot be loaded is not written
    path = Path(path)
    return write_files(path.parent, {path.name: content})[0]
