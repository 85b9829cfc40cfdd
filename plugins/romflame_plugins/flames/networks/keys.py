"""The keys of a flame of type `onnx`."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from romflame import InputError, InputPath, NonNegative, Positive
from romflame.errors import choices
from romflame.flame import FlameSettings
from romflame.io import ModelInfo

_UNKNOWN = {
    "dt": "the time between two samples of u, in s",
    "order": '"newest_first" or "oldest_first"',
    "band": 'the highest frequency it was trained on, in Hz, or "none" to run it exactly as given',
}
MOST_TAPS = 20_000
_MOST_MEMBERS = 1000
_Moderate = Annotated[float, Field(ge=-1e9, le=1e9)]
_Scale = Annotated[float, Field(ge=1e-9, le=1e9)]


class NetworkKeys(FlameSettings):
    """How a network in an ONNX file was trained, and how it is to be run."""

    path: InputPath
    """The ONNX file."""
    dt: Annotated[float, Field(ge=1e-9)] | None = None
    """The time between two samples of u, in s."""
    order: Literal["newest_first", "oldest_first"] | None = None
    """The order of the samples in the history."""
    band: Annotated[float, Field(ge=1)] | Literal["none"] | None = None
    """The highest frequency that it was trained on, in Hz."""
    state: Annotated[dict[str, str], Field(min_length=1)] | None = None
    """For a network that takes one sample at a time: each input that holds a part of its state,
    with the output that gives the next value of that part."""
    amplitude_range: tuple[NonNegative, Positive] | None = None
    """The lowest and the highest peak of u that it was trained on."""
    input_offset: _Moderate | tuple[_Moderate, ...] = 0.0
    """The network sees (u - input_offset) / input_scale."""
    input_scale: _Scale | tuple[_Scale, ...] = 1.0
    """Like `input_offset`, this is a number, or a list with a value for each tap."""
    output_scale: _Moderate = 1.0
    """q = output × output_scale + output_offset"""
    output_offset: _Moderate = 0.0
    """See `output_scale`."""
    taps: Annotated[int, Field(ge=1, le=MOST_TAPS)] | None = None
    """The length of the history, if the graph takes any."""
    output: str | None = None
    """The name of q, if the graph has several outputs."""
    member: Annotated[int, Field(ge=0)] | None = None
    """Which of the values of that output is q, counted from 0."""
    compiled: bool = True
    """If false, a dense network too runs through onnxruntime."""

    outputs_are_members: ClassVar[bool] = False

    def state_of(self, info: ModelInfo | None) -> dict[str, str]:
        """Empty for a network on a history."""
        return self.state or (info.state if info else None) or {}

    def sampling(self, info: ModelInfo | None) -> tuple[float, float | None]:
        """The step and the band, from the file or from the keys. Neither is ever guessed."""
        stateful = self.state_of(info)
        if stateful and (self.order or self.taps):
            key = "order" if self.order else "taps"
            raise InputError(
                f"{key}: a network with a `state` takes no history; leave this key out"
            )
        if info is None:
            wanted = [key for key in _UNKNOWN if not (stateful and key == "order")]
            if missing := [f"`{key}`, {_UNKNOWN[key]}" for key in wanted if not getattr(self, key)]:
                raise InputError(
                    f"the file does not say how it was trained, so give {'; '.join(missing)}"
                )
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
        return info.dt or 0.0, None if self.band == "none" else self.band or info.band

    def name_of_q(self, outputs: list[str]) -> str:
        if self.output not in outputs and (self.output or len(outputs) != 1):
            known = choices(self.output or "", outputs)
            raise InputError(f"output: name the one that is q; {known}")
        return self.output or outputs[0]

    def members_among(self, count: int, info: ModelInfo | None) -> range:
        """Which of the `count` values of q's output are run."""
        if self.member is not None:
            if self.member >= count:
                raise InputError(f"member: expected 0 to {count - 1}, found {self.member}")
            return range(self.member, self.member + 1)
        if count != 1 and not (info or self.outputs_are_members):
            raise InputError(
                f'expected one q from a call, found {count}. Use type = "ensemble" if they are '
                "members; if they are time steps, pick the present one with `member`"
            )
        if not 1 <= count <= _MOST_MEMBERS:
            raise InputError(f"expected 1 to {_MOST_MEMBERS} members, found {count}")
        return range(count)
