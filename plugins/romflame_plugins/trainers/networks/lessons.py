"""How the teachers learn from the records, and when they stop."""

from collections.abc import Callable, Sequence
from math import ceil

import numpy as np
import torch
from torch import Tensor

from romflame import Integers, Reals
from romflame.learning import Task, Windows
from romflame_plugins.trainers.networks.soap import Soap
from romflame_plugins.trainers.networks.teachers import Parameters, Teachers

_SEQUENCES = 15
_HISTORIES = 1.75  # that a sequence is judged on, after its warm-up
_RATE, _DECAY = 0.02, 0.01
_CHECK_EVERY, _PATIENCE = 25, 400


class Lessons:
    """Stretches of the records, with what each teacher is to predict on them."""

    def __init__(self, teachers: Teachers, samples: Sequence[Windows], targets: Reals) -> None:
        """`targets` is [teachers, places]. A window counts as often as a sample holds it."""
        self.teachers, self.windows = teachers, samples[0]
        places, taps, stride = len(self.windows.u), self.windows.taps, teachers.stride
        judged = ceil(_HISTORIES * taps / stride)
        self.span = judged * stride
        self.steps = np.arange(1 - judged - teachers.warm_up, 1)[:, None] * stride
        """The places of a stretch, from its last."""
        counts = [np.bincount(each.ends, minlength=places) for each in samples]
        inputs = teachers.inputs(self.windows.at_places(np.arange(taps - 1, places)))
        # Places before the start count from the end, and so meet the same padding.
        table = np.zeros((len(samples), places + 2 * self.span, 2 + inputs.shape[2]), np.float32)
        table[:, :places, 0], table[:, :places, 1] = counts, targets
        table[:, taps - 1 : places, 2:] = inputs
        self.table = teachers.runtime.tensor(table)

    def errors(self, weights: Sequence[Tensor], lasts: Integers) -> tuple[Tensor, Tensor]:
        """The errors and how often each counts, [teachers, steps, sequences], on stretches that
        end at [teachers, sequences]. After the parameters, `weights` may hold records' offsets."""
        teachers, (count, length, width) = self.teachers, self.table.shape
        places, own = lasts[:, None] + self.steps, np.arange(count)[:, None, None]
        index = torch.as_tensor((own * length + places % length).ravel(), device=self.table.device)
        rows = self.table.view(-1, width).index_select(0, index).view(*places.shape, width)
        errors = teachers(Parameters(*weights[:2]), rows[..., 2:]) - rows[..., 1]
        for offsets in weights[2:]:
            records = self.windows.at_places(places).records
            centred = teachers.runtime.tensor(self.windows.centred[records])
            errors = errors + offsets[own, 0, records] * centred
        return errors[:, teachers.warm_up :], rows[:, teachers.warm_up :, :, 0]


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
    persistence = (seen[:, 1:] * seen[:, :-1]).sum(axes, True) / (
        seen.square().sum(axes, True) + 1e-20
    )
    errors = errors[:, 1:] - 0.9 * persistence.clamp(0, 1) * errors[:, :-1]
    counts = counts[:, 1:]
    usual = (errors.detach().abs() * counts).sum(1, True) / (counts.sum(1, True) + 1e-9)
    return (counts * torch.hypot(errors, usual + 1e-6)).sum()
