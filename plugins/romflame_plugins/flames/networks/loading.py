"""The flame type `onnx`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field

from romflame import InputError, InputPath, NonNegative, Positive, Reals
from romflame.errors import located
from romflame.flame import (
    FLOAT32_NOISE,
    DenseNetwork,
    FlameModel,
    FlameSettings,
    HistoryFlame,
    Loader,
    MeanFlame,
    Region,
    Traits,
)
from romflame.io import ModelInfo, read_model_info
from romflame_plugins.flames.networks.diagnosis import diagnosis
from romflame_plugins.flames.networks.graph import Graph, read_model
from romflame_plugins.flames.networks.tracing import dense_networks

_UNKNOWN = {
    "dt": "the time between two samples of the history, in s",
    "order": '"newest_first" or "oldest_first"',
    "band": 'the highest frequency it was trained on, in Hz, or "none" to run it exactly as given',
}


class Onnx(FlameSettings):
    """A network that maps a history of u to q."""

    path: InputPath
    dt: Positive | None = None
    order: Literal["newest_first", "oldest_first"] | None = None
    band: Positive | Literal["none"] | None = None
    amplitude_range: tuple[NonNegative, Positive] | None = None
    input_offset: float | tuple[float, ...] = 0.0
    input_scale: Positive | tuple[Positive, ...] = 1.0
    """The network sees (u - input_offset) / input_scale; a list has a value for each input."""
    output_scale: float = 1.0
    output_offset: float = 0.0
    """q = output × output_scale + output_offset"""
    taps: Annotated[int, Field(ge=1)] | None = None
    output: str | None = None
    member: Annotated[int, Field(ge=0)] | None = None
    compiled: bool = True
    """If false, a dense network too runs through onnxruntime."""

    outputs_are_members: ClassVar[bool] = False

    def load(self, loader: Loader) -> FlameModel:
        low, high = self.amplitude_range or (0, 1)
        if low >= high:
            raise InputError(f"amplitude_range: expected [low, high], found [{low:g}, {high:g}]")
        with located(self.path):
            model, files = read_model(self.path)
            loader.uses(*files)
            info = read_model_info(model)
            dt, oldest_first, band = self._sampling(info)
            graph = Graph.of(model, self.taps, self.output)
            scaled = self._scaled(graph, oldest_first)
            functions, reason = self._functions(scaled, self._members(scaled, info))
            limited = info is not None and info.band_limited
            declared = Traits(
                memory=0,
                band=band,
                amplitude_range=self.amplitude_range or (info.amplitude_range if info else None),
                noise_floor=scaled.noise_floor,
                runtime="onnxruntime",
            )
            declared = self._with_evidence(declared, info.details) if info else declared
            flames = []
            for function in functions:
                flame = HistoryFlame(function, dt, graph.taps, None if limited else band, True)
                facts, suspicions = diagnosis(flame.declaring(declared))
                if info and info.band_limited:  # trained here, so nothing can have been lost
                    suspicions = []
                facts_shown = facts | ({"not_compiled": reason} if reason else {})
                warnings = (*(info.warnings if info else ()), *suspicions)
                flames.append(flame.declaring(declared, facts=facts_shown, warnings=warnings))
        return flames[0] if len(flames) == 1 else MeanFlame(tuple(flames))

    def _with_evidence(self, traits: Traits, details: dict[str, Any]) -> Traits:
        """What `train` stored of the records."""
        regions = [Region(*each) for each in details.get("coverage", ())]
        if self.amplitude_range:
            regions = [Region(low, high, *self.amplitude_range) for low, high, *_ in regions]
        top = traits.band or np.inf
        return replace(
            traits,
            regions=tuple(
                each._replace(high=min(each.high, top)) for each in regions if each.low < top
            ),
            lowest_frequency=min((each.low for each in regions), default=0.0),
            velocity=details.get("velocity"),
            trained_on=tuple(details.get("records", ())),
            caveats=tuple(details.get("caveats", ())),
        )

    def _sampling(self, info: ModelInfo | None) -> tuple[float, bool, float | None]:
        """The step, whether the oldest sample comes first, and the band. None is ever guessed."""
        if info is None:
            if missing := [key for key in _UNKNOWN if getattr(self, key) is None]:
                wanted = "; ".join(f"`{key}`, {_UNKNOWN[key]}" for key in missing)
                raise InputError(f"the file does not say how it was trained, so give {wanted}")
            info = ModelInfo(dt=self.dt)
        elif info.kind != "flame":
            raise InputError("expected a flame model, found a model of a table, for `predict`")
        elif info.dt is None:
            raise InputError("its metadata has no dt")
        elif self.order == "oldest_first" or abs((self.dt or info.dt) / info.dt - 1) > 1e-6:
            raise InputError(
                f"the file says dt = {info.dt} and newest_first, found dt = {self.dt} and "
                f"order = {self.order}; leave these keys out"
            )
        elif info.band_limited and self.band not in (None, "none", info.band):
            raise InputError(
                f"band: the model limits itself to {info.band} Hz, found {self.band}; leave it out"
            )
        band = None if self.band == "none" else self.band or info.band
        return info.dt or 0.0, self.order == "oldest_first", band

    def _scaled(self, graph: Graph, oldest_first: bool) -> "_Scaled":
        for key in ("input_offset", "input_scale"):
            if (count := np.size(getattr(self, key))) not in (1, graph.taps):
                raise InputError(f"{key}: expected a number or {graph.taps} of them, found {count}")
        offset, scale = np.array(self.input_offset), np.array(self.input_scale)
        order = slice(None, None, -1 if oldest_first else 1)
        return _Scaled(graph, order, offset, scale, self.output_scale, self.output_offset)

    def _members(self, scaled: "_Scaled", info: ModelInfo | None) -> range:
        at_rest = scaled(np.zeros((1, scaled.graph.taps)))[0]
        if not np.isfinite(at_rest).all():
            raise InputError("gives NaN or infinity for u = 0, expected a number")
        if self.member is None and (newest := scaled.newest_step()) is not None:
            return range(newest, newest + 1)
        if len(at_rest) > 1 and not (info or self.outputs_are_members or self.member is not None):
            raise InputError(
                f'expected one q for a history, found {len(at_rest)}. Use type = "ensemble" if '
                "they are members; if they are time steps, pick the present one with `member`"
            )
        if self.member is None:
            return range(len(at_rest))
        if self.member >= len(at_rest):
            raise InputError(f"member: expected 0 to {len(at_rest) - 1}, found {self.member}")
        return range(self.member, self.member + 1)

    def _functions(
        self, scaled: "_Scaled", members: range
    ) -> tuple[list[Callable[[Reals], Reals]], str | None]:
        """Each member as a function of histories, newest first, and why it is not compiled."""
        reason = "switched off"
        if self.compiled:
            reason = "not a dense network in float32 or float64"
            if traced := dense_networks(scaled.graph):
                networks = {member: scaled.folded_into(traced[member]) for member in members}
                if _agree(networks, scaled):
                    return list(networks.values()), None
                reason = "the compiled form differs from onnxruntime"
        return [replace(scaled, member=member) for member in members], reason


@dataclass(frozen=True, eq=False)
class _Scaled:
    """The graph between its scalers, as a function of histories that start with the newest."""

    graph: Graph
    order: slice
    input_offset: Reals
    input_scale: Reals
    output_scale: float
    output_offset: float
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
        """The rounding noise in q near rest, from fourth differences along a short line."""
        direction = np.cos(np.linspace(0.5, 7, self.graph.taps))
        q = self(np.outer(np.linspace(-0.02, 0.02, 200), direction))
        # The largest few may be the corners of a ReLU. Those of white noise have a std of √70.
        std = np.quantile(abs(np.diff(q, 4, axis=0)), 0.8, axis=0) / (1.28 * np.sqrt(70))
        # An output that hardly moves along the line would hide its last digit.
        last_digit = np.finfo(self.graph.dtype).eps * abs(q - self.output_offset).max()
        return float(max(3 * std.max(), last_digit, FLOAT32_NOISE))

    def folded_into(self, network: DenseNetwork) -> DenseNetwork:
        inputs = network.inputs / self.input_scale
        bias = network.bias - (inputs * self.input_offset).sum(axis=1)
        factors = np.append(np.ones(len(bias) - 1), self.output_scale)
        bias = bias * factors
        bias[-1] += self.output_offset
        inputs, links = inputs[:, self.order] * factors[:, None], network.links * factors[:, None]
        return DenseNetwork(inputs, links, bias, network.layers)


def _agree(networks: dict[int, DenseNetwork], scaled: _Scaled) -> bool:
    """Whether the compiled kernels give what onnxruntime gives, from faint signals to loud ones."""
    taps, random, dt = scaled.graph.taps, np.random.default_rng(0), 1e-6  # any step will do
    steps = np.arange(4 * taps + 256)
    slow = sum(np.sin(steps * cycles * 2 * np.pi / taps + cycles) for cycles in (0.4, 1.3, 3.1))
    u = (slow + 0.3 * random.standard_normal(len(steps))) * np.geomspace(0.02, 1.5, len(steps))
    checked = steps[:: len(steps) // 200]
    histories = sliding_window_view(np.append(np.zeros(taps - 1), u), taps)[checked, ::-1]
    at_rest = scaled(np.zeros((1, taps)))
    expected = scaled(histories) - at_rest
    allowed = 1e-4 * expected.std(axis=0) + 30 * scaled.noise_floor
    return all(
        abs(HistoryFlame(network, dt, taps).drive(u, dt)[checked] - expected[:, member]).max()
        <= allowed[member]
        for member, network in networks.items()
    )
