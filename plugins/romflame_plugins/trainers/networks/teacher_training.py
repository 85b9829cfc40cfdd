"""How the teachers learn from the records, and when they stop."""

from collections.abc import Callable, Iterator, Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

from romflame import Integers, Reals
from romflame.learning import Windows
from romflame_plugins.trainers.networks.soap import Soap
from romflame_plugins.trainers.networks.teachers import Parameters, Teachers

_SEQUENCES = 15
_HISTORIES = 1.75  # that a sequence is judged on, after its warm-up
_RATE = 0.02
_DECAY, _MOST_DECAY = 150.0, 1.0
"""The first is the weight decay for records of pure noise that are one history long."""
_CHECK_EVERY, _PATIENCE = 25, 400

Weights = list[Reals]
"""The teachers' parameters, then any offsets of records: [teachers, 1, records]."""


class Sequences:
    """Stretches of the records, with what each teacher is to predict on them."""

    def __init__(
        self, teachers: Teachers, samples: Sequence[Windows], targets: Reals, restraint: float = 1
    ) -> None:
        """`targets` is [teachers, places]. A window counts as often as a sample holds it.
        `restraint` is a factor on the weight decay."""
        self.teachers, self.windows, self.restraint = teachers, samples[0], restraint
        places, taps, stride = len(self.windows.u), self.windows.taps, teachers.stride
        judged = ceil(_HISTORIES * taps / stride)
        self.span = judged * stride
        self.steps = np.arange(1 - judged - teachers.warm_up, 1)[:, None] * stride
        """The places of a stretch, from its last."""
        counts = [np.bincount(each.ends, minlength=places) for each in samples]
        self.ends = np.flatnonzero(np.sum(counts, axis=0))
        inputs = teachers.inputs(self.windows.at_places(np.arange(taps - 1, places)))
        # Places before the start count from the end, and so meet the same padding.
        table = np.zeros((len(samples), places + 2 * self.span, 2 + inputs.shape[2]), np.float32)
        table[:, :places, 0], table[:, :places, 1] = counts, targets
        table[:, taps - 1 : places, 2:] = inputs
        self.table = table

    def decay(self, errors: Reals) -> float:
        """The weight decay for teachers that leave these shares of their FIR filters' errors.

        As under a Gaussian prior on the weights, it is in proportion to the variance of the noise,
        and inversely so to the length of the records.
        """
        histories = len(self.windows) / self.windows.taps
        return min(self.restraint * _DECAY * float(np.mean(errors**2)) / histories, _MOST_DECAY)

    def errors(
        self, weights: Weights, lasts: Integers
    ) -> tuple[Reals, Reals, Callable[[Reals], Weights]]:
        """On the stretches that end at [teachers, sequences]: the errors, how often each counts,
        and a function from a loss's gradient by the errors to that by the weights."""
        (count, length, width), warm_up = self.table.shape, self.teachers.warm_up
        places, own = lasts[:, None] + self.steps, np.arange(count)[:, None, None]
        rows = self.table.reshape(-1, width).take(own * length + places % length, axis=0)
        outputs, by_parameters = self.teachers(Parameters(*weights[:2]), rows[..., 2:])
        errors, counts = (outputs - rows[..., 1])[:, warm_up:], rows[:, warm_up:, :, 0]
        if len(weights) > 2:
            records = self.windows.at_places(places[:, warm_up:]).records.clip(0)
            errors += (weights[2] * self.windows.centred)[own, 0, records]

        def gradient(by_errors: Reals) -> Weights:
            outputs[:, :warm_up], outputs[:, warm_up:] = 0, by_errors
            found = [*by_parameters(outputs)]
            for offsets in weights[2:]:
                index = (own * offsets.shape[2] + records).ravel()
                sums = np.bincount(index, by_errors.ravel(), offsets.size).reshape(offsets.shape)
                found.append((sums * self.windows.centred).astype(np.float32))
            return found

        return errors, counts, gradient


class Stopped(NamedTuple):
    weights: Weights
    """Each teacher's that did best on the validation set."""
    errors: Reals
    """Each one's error there, over that of its FIR filter."""
    useful: float
    """The share of the steps after which those weights were reached, on average."""


def train_until_best(
    training: Sequences,
    validation: Sequences,
    steps: int,
    random: np.random.Generator,
    advance: Callable[[], None],
) -> Stopped:
    weights, span = [*training.teachers.initial(random)], training.span
    count = len(weights[0])
    if training.windows.centred.any():
        weights.append(np.zeros((count, 1, len(training.windows.starts)), np.float32))
    checked = validation.windows.at_most(min(ceil(2 * len(validation.windows) / span), 63)).ends

    def validation_error(weights: Weights) -> Reals:
        errors, counts, _ = validation.errors(weights, np.tile(checked + span // 2, (count, 1)))
        return np.asarray((abs(errors) * counts).sum(axis=(1, 2)))

    best, best_steps, last_gain = [each.copy() for each in weights], np.zeros(count), 0
    lowest = at_first = validation_error(weights)
    optimiser = Soap(weights, steps, _RATE, decay=0)
    for step, smoothed in enumerate(_descent(training, weights, optimiser, random), 1):
        advance()
        if step % _CHECK_EVERY and step < steps:
            continue
        error = validation_error(smoothed)
        # Where it makes little difference, the later weights are the safer ones.
        good = error <= 1.01 * lowest
        for kept, mean in zip(best, smoothed, strict=True):
            kept[good] = mean[good]
        best_steps[good], last_gain = step, step if (error < lowest).any() else last_gain
        lowest = np.minimum(lowest, error)
        optimiser.decay = training.decay(lowest / (at_first + 1e-30))
        if step > 1.5 * last_gain + _PATIENCE:
            break
    return Stopped(best, lowest / (at_first + 1e-30), float(best_steps.mean() / steps))


def train_further(
    training: Sequences,
    stopped: Stopped,
    steps: int,
    random: np.random.Generator,
    advance: Callable[[], None],
) -> Weights:
    """Without a validation set to say when to stop. So teachers that soon began to learn the noise
    take only few of the `steps`."""
    weights = smoothed = [each.copy() for each in stopped.weights]
    steps = ceil(steps * stopped.useful**2)
    optimiser = Soap(weights, steps, _RATE, training.decay(stopped.errors))
    for smoothed in _descent(training, weights, optimiser, random):  # noqa: B007
        advance()
    return smoothed


def _descent(
    training: Sequences, weights: Weights, optimiser: Soap, random: np.random.Generator
) -> Iterator[Weights]:
    """Improve the weights in place, and yield their running mean after each step."""
    smoothed = [each.copy() for each in weights]
    for step in range(1, optimiser.steps + 1):
        lasts = training.ends[
            random.integers(len(training.ends), size=(len(weights[0]), _SEQUENCES))
        ]
        lasts += random.integers(training.span, size=lasts.shape)
        errors, counts, gradient = training.errors(weights, lasts)
        optimiser.step(gradient(_loss_gradient(errors, counts)))
        for mean, now in zip(smoothed, weights, strict=True):
            mean += max(0.03, 3 / (step + 2)) * (now - mean)
        yield smoothed


def _loss_gradient(errors: Reals, counts: Reals) -> Reals:
    """Of Σ counts √(e² + usual²), where e are the errors after whitening.

    Whitening makes high frequencies, where a flame's gain is low, count too. The loss is quadratic
    for errors that are usual in their sequence, and linear for larger ones. Rare violent events
    then do not spoil the fit, and weak forcing counts as much as strong.
    """
    seen = counts > 0
    errors = errors * seen
    lagged = (errors[:, 1:] * errors[:, :-1]).sum(axis=(1, 2), keepdims=True)
    persistence = 0.9 * (lagged / ((errors**2).sum(axis=(1, 2), keepdims=True) + 1e-20)).clip(0, 1)
    white, counts = errors[:, 1:] - persistence * errors[:, :-1], counts[:, 1:]
    usual = (abs(white) * counts).sum(1, keepdims=True) / (counts.sum(1, keepdims=True) + 1e-9)
    by_white = counts * white / np.sqrt(white**2 + (usual + 1e-6) ** 2)
    gradient = np.zeros_like(errors)
    gradient[:, 1:] = by_white
    gradient[:, :-1] -= persistence * by_white
    return np.asarray(gradient * seen)
