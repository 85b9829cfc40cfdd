"""Recurrent models of a flame, which learn from the records and are distilled into the network.

A flame obeys the same law at every instant. A model that steps a state forward shares its weights
among all lags, and so needs far less data than one that sees the history as separate inputs. A
teacher's inputs are the newest stretch of u and what the FIR filter predicts. Its output is what
that filter leaves of q.
"""

from collections.abc import Callable
from math import ceil
from typing import NamedTuple

import numpy as np

from romflame import Reals
from romflame.learning import Windows
from romflame_plugins.trainers.networks.recurrence import backward, forward

_UNITS = 48
_FEWEST_STATES, _MOST_STATES = 16, 40
_STEPS_PER_PERIOD, _MOST_STEPS_PER_HISTORY = 4, 40


class Parameters(NamedTuple):
    """Departures from a state that merely holds the history, and has no effect on q."""

    into: Reals
    out: Reals


class Teachers:
    """The form of one recurrent model for each of the `filters`, [teachers, taps]."""

    def __init__(self, train: Windows, band: float, filters: Reals) -> None:
        main_band = min(band, train.frequency_below(0.9) / 0.9)
        self.stride = max(
            round(1 / (_STEPS_PER_PERIOD * main_band * train.dt)),
            ceil(train.taps / _MOST_STEPS_PER_HISTORY),
        )
        """The taps from one step to the next. Faint overtones do not call for a finer step."""
        self.warm_up = ceil(0.75 * train.taps / self.stride)
        """The steps that it takes to forget the state it started from."""
        self.filters = _input_filters(train, band, filters, self.stride)
        """[taps, teachers, inputs]"""
        history = train.taps * train.dt
        self.states = states = min(max(round(2 * band * history), _FEWEST_STATES), _MOST_STATES)
        self.seen = states + self.filters.shape[2] + 1
        holding, entering = _legendre_memory(states, self.stride / train.taps)
        self.memory = np.zeros((1 + states, self.seen + _UNITS), np.float32)
        self.memory[1:, :states] = holding
        self.memory[1:, states] = 0.8 * np.sqrt(2 * main_band * history) * entering

    def initial(self, random: np.random.Generator) -> Parameters:
        count, states = self.filters.shape[1], self.states
        into = random.standard_normal((count, _UNITS, self.seen), np.float32)
        into[..., :states] *= 0.7 / states**0.5
        into[..., states:] *= 0.3
        out = random.standard_normal((count, *self.memory.shape), np.float32)
        out[..., self.seen :] *= 0.3 / _UNITS**0.5
        out[..., states + 1 : self.seen - 1] *= 0.1
        out[:, 0] = out[..., : states + 1] = out[..., self.seen - 1] = 0
        return Parameters(into, out)

    def inputs(self, windows: Windows) -> Reals:
        """[teachers, windows, inputs]"""
        mixed = windows @ self.filters.reshape(windows.taps, -1)
        return mixed.reshape(len(windows), *self.filters.shape[1:]).swapaxes(0, 1)

    def __call__(
        self, parameters: Parameters, inputs: Reals
    ) -> tuple[Reals, Callable[[Reals], tuple[Reals, Reals]]]:
        """The outputs [teachers, steps, sequences], and a function that turns a loss's gradient by
        them into that by the parameters. The `inputs` are those of every `stride`-th window:
        [teachers, steps, sequences, inputs]."""
        count, steps, sequences, _ = inputs.shape
        into, out = parameters.into, parameters.out + self.memory
        # One more sequence is at rest. What it gives is taken off all others.
        signals = np.empty((count, steps + 1, 1 + out.shape[2], 1 + sequences), np.float32)
        signals[:, 0] = signals[:, :, 1 + self.states : self.seen, 0] = 0
        signals[:, :-1, 1 + self.states : self.seen, 1:] = inputs.swapaxes(2, 3)
        signals[:, :, self.seen] = 1
        derivatives = np.empty((count, steps, _UNITS, 1 + sequences), np.float32)
        forward(into, out, signals, derivatives)

        def gradient(by_outputs: Reals) -> tuple[Reals, Reals]:
            by_q = np.concatenate([-by_outputs.sum(2, keepdims=True), by_outputs], 2)
            return backward(into, out, signals, derivatives, np.ascontiguousarray(by_q, np.float32))

        # Early in training a teacher can be unstable. Its outputs then count as merely large.
        q = np.fmin(np.fmax(signals[:, 1:, 0], -100), 100)
        return q[..., 1:] - q[..., :1], gradient


def _legendre_memory(states: int, step: float) -> tuple[Reals, Reals]:
    """state ← matrix @ state + u × vector keeps the Legendre coefficients of a sliding window of
    length 1 (Voelker, Kajić and Eliasmith 2019), so that long delays need not be learnt."""
    from scipy.linalg import expm

    rows, columns = np.indices((states, states))
    norms = np.sqrt(2 * np.arange(states) + 1)
    rates = -np.outer(norms, norms) * np.where(rows < columns, (-1.0) ** (rows - columns), 1)
    matrix = expm(rates * step)
    return matrix, np.linalg.solve(rates, (matrix - np.eye(states)) @ norms)


def _input_filters(train: Windows, band: float, filters: Reals, stride: int) -> Reals:
    """[taps, teachers, inputs], each scaled to an output of unit variance."""
    span = min(2 * stride, train.taps)
    count = min(ceil(2 * band * span * train.dt + 1.5), span)
    newest = np.zeros((len(filters), train.taps, count))
    newest[:, :span] = np.cos(np.pi / span * np.outer(np.arange(span) + 0.5, np.arange(count)))
    bank = np.concatenate([newest, filters[..., None]], axis=2)
    deviations = (train.at_most(1000).histories() @ bank).std(axis=1, keepdims=True) + 1e-30
    # The higher differences of a smooth signal are mostly noise, so they stay small.
    deviations[..., :count] = np.maximum(deviations[..., :count], 0.1 * deviations[..., :1])
    return np.asarray(bank / deviations).swapaxes(0, 1)
