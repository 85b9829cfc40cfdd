"""How the teachers learn from the records, and when they stop."""

from collections.abc import Callable, Sequence
from math import ceil

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from romflame import Integers, Reals
from romflame.learning import Task, Windows
from romflame_plugins.trainers.networks.soap import Soap
from romflame_plugins.trainers.networks.teachers import Parameters, Teachers

_SEQUENCES = 16
_HISTORIES = 1.75  # that a sequence is judged on, after its warm-up
_RATE, _DECAY = 0.02, 0.01
_CHECK_EVERY, _PATIENCE = 25, 400


class Lessons:
    """Stretches of the records, with what each teacher is to predict on them."""

    def __init__(self, teachers: Teachers, samples: Sequence[Windows], targets: Reals) -> None:
        """`targets` is [teachers, places]. A window counts as often as a sample holds it."""
        self.teachers, self.windows = teachers, samples[0]
        u, taps, stride = self.windows.u, self.windows.taps, teachers.stride
        self.judged = np.arange(1 - ceil(_HISTORIES * taps / stride), 1) * stride
        """The places that a stretch is judged at, from its last."""
        self.span = len(self.judged) * stride
        reach = self.span + (teachers.warm_up - 1) * stride
        self.stretches = sliding_window_view(np.pad(u, (reach + taps - 1, self.span)), reach + taps)
        counts = [np.bincount(each.ends, minlength=len(u)) for each in samples]
        # Places before the start count from the end, and so meet the same padding.
        self.counts, self.targets = (
            np.pad(np.asarray(each, np.float32), ((0, 0), (0, self.span)))
            for each in (counts, targets)
        )

    def errors(self, weights: Sequence[Tensor], lasts: Integers) -> tuple[Tensor, Tensor]:
        """The errors and how often each counts, on stretches that end at [teachers, sequences].

        `weights` are the teachers' parameters, and then perhaps an offset for each record.
        """
        teachers, tensor = self.teachers, self.teachers.runtime.tensor
        places = lasts[..., None] + self.judged
        index = np.arange(len(lasts))[:, None, None], places
        q = teachers(Parameters(*weights[:2]), tensor(self.stretches[lasts]))
        errors = q[..., teachers.warm_up :] - tensor(self.targets[index])
        for offsets in weights[2:]:
            records = self.windows.at_places(places).records
            errors = errors + offsets[index[0], 0, records] * tensor(self.windows.centred[records])
        return errors, tensor(self.counts[index])


def train_teachers(
    task: Task, training: Lessons, validation: Lessons, steps: int, advance: Callable[[], None]
) -> tuple[Parameters, Tensor]:
    """Each teacher's weights that did best on the validation set, and its error there over that
    of its FIR filter."""
    random, weights = training.teachers.runtime.random, [*training.teachers.initial()]
    count, span = len(weights[0]), training.span
    if task.train.centred.any():
        weights.append(weights[0].new_zeros(count, 1, len(task.train.starts)))
    optimiser = Soap(weights, steps, _RATE, _DECAY)
    smoothed, best = ([each.detach().clone() for each in weights] for _ in range(2))
    checked = task.validation.at_most(min(ceil(2 * len(task.validation) / span), 64)).ends

    def validation_error() -> Tensor:
        errors, counts = validation.errors(smoothed, np.tile(checked + span // 2, (count, 1)))
        return (errors.abs() * counts).sum(dim=(1, 2)).nan_to_num(torch.inf)

    lowest = at_first = validation_error()
    last_gain = 0
    for step in range(1, steps + 1):
        lasts = random.choice(task.train.ends, (count, _SEQUENCES))
        lasts += random.integers(span, size=lasts.shape)
        optimiser.minimise(_loss(*training.errors(weights, lasts)))
        for mean, now in zip(smoothed, weights, strict=True):
            mean.lerp_(now.detach(), max(0.03, 3 / (step + 2)))
        advance()
        if step % _CHECK_EVERY and step < steps:
            continue
        error = validation_error()
        # Where it makes little difference, the later weights are the safer ones.
        for kept, mean in zip(best, smoothed, strict=True):
            kept.copy_(mean.where((error <= 1.01 * lowest)[:, None, None], kept))
        last_gain = step if (error < lowest).any() else last_gain
        lowest = lowest.minimum(error)
        if step > 1.5 * last_gain + _PATIENCE:
            break
    return Parameters(*best[:2]), lowest / at_first


def _loss(errors: Tensor, counts: Tensor) -> Tensor:
    """Errors are whitened, so that high frequencies, where a flame's gain is low, count too.

    The loss is quadratic for errors that are usual in their sequence, and linear for larger ones.
    Rare violent events then do not spoil the fit, and weak forcing counts as much as strong.
    """
    errors = errors * (counts > 0)
    seen, axes = errors.detach(), (1, 2)
    persistence = (seen[..., 1:] * seen[..., :-1]).sum(axes, True) / (
        seen.square().sum(axes, True) + 1e-20
    )
    errors = errors[..., 1:] - 0.9 * persistence.clamp(0, 1) * errors[..., :-1]
    counts = counts[..., 1:]
    usual = (errors.detach().abs() * counts).sum(-1, True) / (counts.sum(-1, True) + 1e-9)
    return (counts * torch.hypot(errors, usual + 1e-6)).sum()
