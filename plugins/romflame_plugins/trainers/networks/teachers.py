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
from romflame.learning import Task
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
        self.filters = runtime.tensor(_input_filters(task, filters, self.stride))
        freedoms = 2 * task.band * train.taps * train.dt
        self.states = states = min(max(round(freedoms), _FEWEST_STATES), _MOST_STATES)
        holding, self.entering = _legendre_memory(states, self.stride / train.taps)
        self.entering *= 0.8 * np.sqrt(freedoms)
        self.holding = runtime.tensor(np.pad(holding, ((0, 0), (0, _UNITS))))
        self.passing = runtime.tensor(np.eye(states + _UNITS, states))

    def initial(self) -> Parameters:
        (members, _, inputs), states = self.filters.shape, self.states
        into = self.runtime.normal(members, inputs + 1 + states, states + _UNITS)
        into[:, : inputs + 1] *= 0.3
        into[:, : inputs + 1, :states] *= 0.3
        into[:, 0, :states] = self.runtime.tensor(self.entering)
        into[:, inputs + 1 :] *= 0.7 / states**0.5
        into[:, inputs + 1 :, :states] = 0
        out = self.runtime.normal(members, states + _UNITS, states + 1) * 0.3 / _UNITS**0.5
        out[:, :states] = out[:, :, -1] = 0
        return Parameters(into, out)

    def __call__(self, parameters: Parameters, u: Tensor) -> Tensor:
        """q less the FIR filter's at every `stride`-th window of u, which is [members or 1,
        sequences, samples]. The answer is [members, sequences, windows]."""
        (into, out), (_, taps, count) = parameters, self.filters.shape
        windows = u.unfold(-1, taps, self.stride)
        inputs = (windows.flatten(1, 2) @ self.filters).view(-1, *windows.shape[1:3], count)
        # One more sequence is at rest. What it gives is taken off all others.
        inputs = torch.nn.functional.pad(inputs.transpose(1, 2), (0, 0, 1, 0))
        drive = torch.baddbmm(into[:, count, None], inputs.flatten(1, 2), into[:, :count])
        feedback = (out[..., :-1] + self.passing) @ (into[:, count + 1 :] + self.holding)
        q: Tensor = _Recurrence.apply(  # type: ignore[no-untyped-call]
            drive.view(*inputs.shape[:3], -1), feedback, out[..., -1:], self.states
        )
        return (q[..., 1:] - q[..., :1]).mT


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
    """[members, taps, inputs], oldest tap first, each scaled to an output of unit variance."""
    train = task.train
    span = min(2 * stride, train.taps)
    count = min(ceil(2 * task.band * span * train.dt + 1.5), span)
    newest = np.zeros((len(filters), train.taps, count))
    newest[:, :span] = np.cos(np.pi / span * np.outer(np.arange(span) + 0.5, np.arange(count)))
    bank = np.concatenate([newest, filters[..., None]], axis=2)
    deviations = (train.at_most(1000).histories() @ bank).std(axis=1, keepdims=True) + 1e-30
    # The higher differences of a smooth signal are mostly noise, so they stay small.
    deviations[..., :count] = np.maximum(deviations[..., :count], 0.1 * deviations[..., :1])
    return np.asarray((bank / deviations)[:, ::-1])


class _Recurrence(torch.autograd.Function):
    """The loop over time, with its gradient written out, which spares autograd's bookkeeping."""

    @staticmethod
    def forward(
        context: Any, drive: Tensor, feedback: Tensor, readout: Tensor, states: int
    ) -> Tensor:
        """[members, steps, sequences, width] to [members, steps, sequences]."""
        pre = drive.transpose(0, 1).clone(memory_format=torch.contiguous_format)
        # silu(x) = x σ(x), and a gate that is wide open passes the state as it is.
        opened = (torch.arange(pre.shape[-1], device=pre.device) < states) * 1e4
        gates, values, previous = torch.empty_like(pre), torch.empty_like(pre), None
        for now, gate, value in zip(pre.unbind(), gates.unbind(), values.unbind(), strict=True):
            if previous is not None:
                now.baddbmm_(previous, feedback)
            previous = torch.mul(now, torch.add(now, opened, out=gate).sigmoid_(), out=value)
        slopes = torch.addcmul(gates, values, 1 - gates)
        values = values.transpose(0, 1).contiguous()
        context.save_for_backward(values, slopes, feedback, readout)
        return (values.flatten(1, 2) @ readout).view(values.shape[:-1])

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        values, slopes, feedback, readout = context.saved_tensors
        gradient = gradient.contiguous()
        adjoint = gradient.transpose(0, 1).contiguous()[..., None] * readout.mT
        backwards, following = feedback.mT.contiguous(), None
        for now, slope in zip(adjoint.unbind()[::-1], slopes.unbind()[::-1], strict=True):
            if following is not None:
                now.baddbmm_(following, backwards)
            following = now.mul_(slope)
        adjoint = adjoint.transpose(0, 1).contiguous()
        return (
            adjoint,
            values[:, :-1].flatten(1, 2).mT @ adjoint[:, 1:].flatten(1, 2),
            values.flatten(1, 2).mT @ gradient.flatten(1)[..., None],
            None,
        )
