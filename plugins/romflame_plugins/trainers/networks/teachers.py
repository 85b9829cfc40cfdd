"""Recurrent models of a flame, which learn from the records and then teach the network.

A flame obeys the same law at every instant. A model that steps a state forward shares its weights
among all lags, and so needs far less data than one that sees the history as separate inputs:

    [a, b] = [inputs, 1, state] into,      [state, q - FIR] = [a, silu(b)] out

Its inputs are the newest stretch of u, and what the FIR filter predicts.
"""

from math import ceil
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from romflame import Reals
from romflame.learning import Task, Windows
from romflame_plugins.trainers.networks.runtime import Runtime

_UNITS = 32
_FEWEST_STATES, _MOST_STATES = 16, 40
_STEPS_PER_PERIOD, _MOST_STEPS_PER_HISTORY = 4, 40


class Parameters(NamedTuple):
    """Departures from a state that merely holds the history, and has no effect on q."""

    into: Tensor
    out: Tensor


class Teachers:
    """One recurrent model for each of the `filters`, [members, taps], computed side by side."""

    def __init__(self, task: Task, filters: Reals, runtime: Runtime) -> None:
        train, self.runtime = task.train, runtime
        self.stride = max(
            round(1 / (_STEPS_PER_PERIOD * task.band * train.dt)),
            ceil(train.taps / _MOST_STEPS_PER_HISTORY),
        )
        """The taps from one step to the next."""
        self.warm_up = ceil(0.75 * train.taps / self.stride)
        """The steps that it takes to forget the state it started from."""
        self.filters = _input_filters(task, filters, self.stride)
        freedoms = 2 * task.band * train.taps * train.dt
        self.states = states = min(max(round(freedoms), _FEWEST_STATES), _MOST_STATES)
        holding, self.entering = _legendre_memory(states, self.stride / train.taps)
        self.entering *= 0.8 * np.sqrt(freedoms)
        self.holding = runtime.tensor(np.pad(holding, ((0, 0), (0, _UNITS))))
        self.passing = runtime.tensor(np.eye(states + _UNITS, states))

    def initial(self) -> Parameters:
        (_, members, inputs), states = self.filters.shape, self.states
        into = self.runtime.normal(members, inputs + 1 + states, states + _UNITS)
        into[:, : inputs + 1] *= 0.3
        into[:, : inputs + 1, :states] *= 0.3
        into[:, 0, :states] = self.runtime.tensor(self.entering)
        into[:, inputs + 1 :] *= 0.7 / states**0.5
        into[:, inputs + 1 :, :states] = 0
        out = self.runtime.normal(members, states + _UNITS, states + 1) * 0.3 / _UNITS**0.5
        out[:, :states] = out[:, :, -1] = 0
        return Parameters(into, out)

    def inputs(self, windows: Windows) -> Reals:
        """[members, windows, inputs]"""
        mixed = windows @ self.filters.reshape(windows.taps, -1)
        return mixed.reshape(len(windows), *self.filters.shape[1:]).swapaxes(0, 1)

    def __call__(self, parameters: Parameters, inputs: Tensor) -> Tensor:
        """q less the FIR filter's, [members, steps, sequences]. The `inputs` are those of
        every `stride`-th window: [members, steps, sequences, inputs]."""
        (into, out), count = parameters, inputs.shape[-1]
        # One more sequence is at rest. What it gives is taken off all others.
        inputs = torch.nn.functional.pad(inputs, (0, 0, 1, 0))
        inputs = torch.nn.functional.pad(inputs, (0, 1), value=1.0)
        feedback = (out[..., :-1] + self.passing) @ (into[:, count + 1 :] + self.holding)
        q: Tensor = _Recurrence.apply(  # type: ignore[no-untyped-call]
            inputs, into[:, : count + 1], feedback, out[..., -1:]
        )
        return q[..., 1:] - q[..., :1]


def _legendre_memory(states: int, step: float) -> tuple[Reals, Reals]:
    """state ← state @ matrix + u × vector keeps the Legendre coefficients of a sliding window of
    length 1 (Voelker, Kajić and Eliasmith 2019), so that long delays need not be learnt."""
    from scipy.linalg import expm

    rows, columns = np.indices((states, states))
    norms = np.sqrt(2 * np.arange(states) + 1)
    rates = -np.outer(norms, norms) * np.where(rows < columns, (-1.0) ** (rows - columns), 1)
    matrix = expm(rates * step)
    return matrix.T, np.linalg.solve(rates, (matrix - np.eye(states)) @ norms)


def _input_filters(task: Task, filters: Reals, stride: int) -> Reals:
    """[taps, members, inputs], each scaled to an output of unit variance."""
    train = task.train
    span = min(2 * stride, train.taps)
    count = min(ceil(2 * task.band * span * train.dt + 1.5), span)
    newest = np.zeros((len(filters), train.taps, count))
    newest[:, :span] = np.cos(np.pi / span * np.outer(np.arange(span) + 0.5, np.arange(count)))
    bank = np.concatenate([newest, filters[..., None]], axis=2)
    deviations = (train.at_most(1000).histories() @ bank).std(axis=1, keepdims=True) + 1e-30
    # The higher differences of a smooth signal are mostly noise, so they stay small.
    deviations[..., :count] = np.maximum(deviations[..., :count], 0.1 * deviations[..., :1])
    return np.asarray(bank / deviations).swapaxes(0, 1)


class _Recurrence(torch.autograd.Function):
    """The loop over time, with its gradient written out, which spares autograd's bookkeeping."""

    @staticmethod
    def forward(
        context: Any, inputs: Tensor, entry: Tensor, feedback: Tensor, readout: Tensor
    ) -> Tensor:
        values = (inputs.flatten(1, 2) @ entry).view(*inputs.shape[:3], -1).transpose(0, 1)
        values, previous = values.contiguous(), None
        units = values[..., -_UNITS:]
        before = torch.empty_like(units)
        for now, unit, kept in zip(values.unbind(), units.unbind(), before.unbind(), strict=True):
            if previous is not None:
                now.baddbmm_(previous, feedback)
            kept.copy_(unit)
            torch.nn.functional.silu(unit, inplace=True)
            previous = now
        values = values.transpose(0, 1).contiguous()
        context.save_for_backward(inputs, values, before, feedback, readout)
        return (readout.mT @ values.flatten(1, 2).mT).view(values.shape[:-1])

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[None, Tensor, Tensor, Tensor]:
        inputs, values, before, feedback, readout = context.saved_tensors
        adjoint = gradient.transpose(0, 1).contiguous()[..., None] * readout.mT
        slopes = torch.ops.aten.silu_backward(torch.ones_like(before), before)
        backwards, following = feedback.mT.contiguous(), None
        steps = zip(adjoint.unbind(), adjoint[..., -_UNITS:].unbind(), slopes.unbind(), strict=True)
        for now, unit, slope in reversed(list(steps)):
            if following is not None:
                now.baddbmm_(following, backwards)
            unit.mul_(slope)
            following = now
        adjoint = adjoint.transpose(0, 1).contiguous()
        return (
            None,
            inputs.flatten(1, 2).mT @ adjoint.flatten(1, 2),
            values[:, :-1].flatten(1, 2).mT @ adjoint[:, 1:].flatten(1, 2),
            (gradient.flatten(1)[:, None] @ values.flatten(1, 2)).mT,
        )
