"""Check a network on a history of u, and compile it if it is dense."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from romflame import InputError, Reals
from romflame.flame import FLOAT32_NOISE, DenseNetwork, HistoryFlame, rounding_noise
from romflame.io import ModelInfo
from romflame_plugins.flames.networks.checked import CheckedNetwork
from romflame_plugins.flames.networks.graph import OnnxGraph
from romflame_plugins.flames.networks.keys import NetworkKeys
from romflame_plugins.flames.networks.tracing import dense_networks, trial_signal, why_not_compiled

if TYPE_CHECKING:
    from onnx import ModelProto


def checked_window(
    model: "ModelProto", keys: NetworkKeys, info: ModelInfo | None
) -> CheckedNetwork:
    """Each member is a function of histories that start with the newest sample."""
    graph = OnnxGraph.of(model, keys.taps, keys.name_of_q)
    keys.sampling(info)
    for key in ("input_offset", "input_scale"):
        if (count := np.size(getattr(keys, key))) not in (1, graph.taps):
            raise InputError(f"{key}: expected a number or {graph.taps} of them, found {count}")
    order = slice(None, None, -1 if keys.order == "oldest_first" else 1)
    scaled = _Scaled(graph, order, np.array(keys.input_offset), np.array(keys.input_scale))
    at_rest = scaled(np.zeros((1, graph.taps)))[0]
    if not np.isfinite(at_rest).all():
        raise InputError("gives NaN or infinity for u = 0, expected a number")
    if keys.member is None and (newest := scaled.newest_step()) is not None:
        members = range(newest, newest + 1)
    else:
        members = keys.members_among(len(at_rest), info)
    traced = None
    if keys.compiled and (graph.cases or 1) == 1:
        traced = dense_networks(graph.model(), graph.feed(np.zeros((1, graph.taps))), graph.output)
    if traced:
        networks = {member: scaled.folded_into(traced[member]) for member in members}
        if _agree(networks, scaled):
            return CheckedNetwork(info, (*networks.values(),), graph.taps, scaled.noise_floor, None)
    functions = tuple(replace(scaled, member=member) for member in members)
    reason = why_not_compiled(keys.compiled, bool(traced))
    return CheckedNetwork(info, functions, graph.taps, scaled.noise_floor, reason)


@dataclass(frozen=True, eq=False)
class _Scaled:
    """The graph between its scalers, as a function of histories that start with the newest."""

    graph: OnnxGraph
    order: slice
    input_offset: Reals
    input_scale: Reals
    output_scale: float = 1.0
    output_offset: float = 0.0
    member: int | None = None

    def __call__(self, histories: Reals) -> Reals:
        outputs = self.graph((histories[:, self.order] - self.input_offset) / self.input_scale)
        chosen = outputs if self.member is None else outputs[:, self.member]
        return np.asarray(chosen.astype(float) * self.output_scale + self.output_offset)

    def newest_step(self) -> int | None:
        """If there is an output for every time step, the one for the present.

        It is then the only one that feels the newest sample, whereas all members of an ensemble do.
        """
        histories = np.full((2, self.graph.taps), 0.1)
        histories[1, 0] = -0.4
        before, after = self(histories)
        moved = np.flatnonzero(before != after)
        return int(moved[0]) if len(before) == self.graph.taps > 1 and len(moved) == 1 else None

    @cached_property
    def noise_floor(self) -> float:
        """The rounding noise in q near rest, along a short line through it."""
        direction = np.cos(np.linspace(0.5, 7, self.graph.taps))
        q = self(np.outer(np.linspace(-0.02, 0.02, 200), direction))
        if not np.isfinite(q).all():
            raise InputError("gives NaN or infinity for u of up to 0.02, expected numbers")
        # An output that hardly moves along the line would hide its last digit.
        last_digit = float(np.finfo(self.graph.dtype).eps * abs(q).max())
        return max(*map(rounding_noise, q.T), last_digit)

    def folded_into(self, network: DenseNetwork) -> DenseNetwork:
        inputs = network.inputs / self.input_scale
        bias = network.bias - (inputs * self.input_offset).sum(axis=1)
        return replace(network, inputs=inputs[:, self.order], bias=bias)


def _agree(networks: dict[int, DenseNetwork], scaled: _Scaled) -> bool:
    """Whether the compiled kernels give what onnxruntime gives, from faint signals to loud ones."""
    taps, dt = scaled.graph.taps, 1e-6  # any step will do
    u = trial_signal(4 * taps + 256, taps)
    checked = np.arange(0, len(u), len(u) // 200)
    histories = sliding_window_view(np.append(np.zeros(taps - 1), u), taps)[checked, ::-1]
    expected = scaled(histories) - scaled(np.zeros((1, taps)))
    rounding = max(scaled.noise_floor, FLOAT32_NOISE * min(1, abs(expected).max()))
    allowed = 1e-4 * expected.std(axis=0) + 30 * rounding
    return all(
        abs(HistoryFlame(network, dt, taps).drive(u, dt)[checked] - expected[:, member]).max()
        <= allowed[member]
        for member, network in networks.items()
    )
