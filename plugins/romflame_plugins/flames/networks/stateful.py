"""Check a network that hands its state on from step to step, and compile it if it is dense."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from romflame import InputError, Reals
from romflame.errors import choices
from romflame.flame import FLOAT32_NOISE, DenseNetwork, RecurrentFlame
from romflame.io import ModelInfo, new_session
from romflame_plugins.flames.networks.checked import CheckedNetwork
from romflame_plugins.flames.networks.keys import NetworkKeys
from romflame_plugins.flames.networks.reading import dtype_of, inputs_of, shape_of
from romflame_plugins.flames.networks.tracing import dense_networks, trial_signal, why_not_compiled

if TYPE_CHECKING:
    from onnx import ModelProto

_LARGEST_STATE = 2048


def checked_cell(model: "ModelProto", keys: NetworkKeys, info: ModelInfo | None) -> CheckedNetwork:
    """Each member is a step from u and the flattened state to q and the next state."""
    keys.sampling(info)
    step = _step_of(model, keys, keys.state_of(info))
    q, *following = step.session.run(step.outputs, step.at_rest)
    for (name, given), output, made in zip(
        step.states.items(), step.outputs[1:], following, strict=True
    ):
        if made.size != given.size:
            raise InputError(
                f"state: expected the output {output!r} to have the shape of the input {name!r}, "
                f"{list(given.shape)}, found {list(made.shape)}"
            )
    members = keys.members_among(q.size, info)
    steps = [replace(step, member=member) for member in members]
    noise = float(np.finfo(q.dtype).eps * abs(q).max())
    traced = keys.compiled and dense_networks(
        model, step.at_rest, step.outputs[0], step.outputs[1:]
    )
    if traced:
        networks = tuple(step.folded_into(traced[member]) for member in members)
        if all(map(_agree, networks, steps)):
            return CheckedNetwork(info, networks, step.size, min(noise, FLOAT32_NOISE), None)
    return CheckedNetwork(
        info, tuple(steps), step.size, noise, why_not_compiled(keys.compiled, bool(traced))
    )


def _step_of(model: "ModelProto", keys: NetworkKeys, state: dict[str, str]) -> "_Step":
    inputs = {value.name: value for value in inputs_of(model)}
    outputs = [value.name for value in model.graph.output]
    for given, known, kind in (
        ([*state], [*inputs], "input"),
        ([*state.values()], outputs, "output"),
    ):
        if unknown := [name for name in given if name not in known]:
            raise InputError(
                f"state: no {kind} is named {unknown[0]!r}; {choices(unknown[0], known)}"
            )
    if len(set(state.values())) < len(state):
        raise InputError(f"state: expected an output of its own for each input, found {state}")
    if len(free := [name for name in inputs if name not in state]) != 1:
        raise InputError(
            f"state: expected it to name every input but one, which is u; found that it leaves "
            f"{', '.join(free) or 'none'}"
        )
    # An axis that takes any length is that of the batch, or of time.
    zeros = {
        name: np.zeros([size or 1 for size in shape_of(inputs[name])], dtype_of(inputs[name]))
        for name in (*free, *state)
    }
    if (u := zeros.pop(free[0])).size != 1:
        raise InputError(
            f"expected the input {free[0]!r} to take one sample of u, found the shape "
            f"{list(u.shape)}; export the network with a batch of one and a sequence of one step"
        )
    if np.size(keys.input_offset) * np.size(keys.input_scale) != 1:
        raise InputError("input_offset and input_scale: expected one number for one sample of u")
    candidates = [name for name in outputs if name not in state.values()]
    names = [keys.name_of_q(outputs if keys.output else candidates or outputs), *state.values()]
    scaler = np.array(keys.input_offset).item(), np.array(keys.input_scale).item()
    step = _Step(model.SerializeToString(), free[0], u, zeros, names, *scaler)
    if step.size > _LARGEST_STATE:
        raise InputError(f"expected a state of at most {_LARGEST_STATE} values, found {step.size}")
    return step


@dataclass(frozen=True, eq=False)
class _Step:
    """The graph between its scalers, as a `RecurrentFlame` calls it."""

    content: bytes
    input: str
    sample: Any
    """Zeros in the shape and the type that the graph takes, like the values of `states`."""
    states: dict[str, Any]
    outputs: list[str]
    """q, and then the next value of each state."""
    input_offset: float
    input_scale: float
    output_scale: float = 1.0
    output_offset: float = 0.0
    member: int = 0

    @cached_property
    def session(self) -> Any:
        return new_session(self.content)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "session"}

    @property
    def at_rest(self) -> dict[str, Any]:
        return {
            name: zeros.copy() for name, zeros in ({self.input: self.sample} | self.states).items()
        }

    @property
    def size(self) -> int:
        return sum(zeros.size for zeros in self.states.values())

    @cached_property
    def _parts(self) -> list[tuple[str, Any, slice]]:
        ends = accumulate((zeros.size for zeros in self.states.values()), initial=0)
        return [
            (*each, slice(*span))
            for each, span in zip(self.states.items(), pairwise(ends), strict=True)
        ]

    def __call__(self, u: float, state: Reals) -> tuple[float, Reals]:
        feed = {name: state[part].astype(x.dtype).reshape(x.shape) for name, x, part in self._parts}
        feed[self.input] = self.sample.copy()
        feed[self.input].fill((u - self.input_offset) / self.input_scale)
        q, *following = self.session.run(self.outputs, feed)
        scaled = q.item(self.member) * self.output_scale + self.output_offset
        return scaled, np.concatenate(following, axis=None, dtype=float)

    def folded_into(self, network: DenseNetwork) -> DenseNetwork:
        inputs = network.inputs.copy()
        inputs[:, 0] /= self.input_scale
        return replace(network, inputs=inputs, bias=network.bias - inputs[:, 0] * self.input_offset)


def _agree(network: DenseNetwork, step: _Step) -> bool:
    """Whether the compiled kernel gives what onnxruntime gives, from faint signals to loud ones."""
    u = trial_signal(1000, 100)
    found, expected = (
        RecurrentFlame(each, 1e-6, step.size).from_zeros(u) for each in (network, step)
    )
    allowed = 1e-4 * expected.std() + 30 * FLOAT32_NOISE * abs(expected).max()
    return bool(abs(found - expected).max() <= allowed)
