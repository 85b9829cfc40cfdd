"""romflame's own recipe: a linear filter, then teachers for the rest, then the network.

Recurrent teachers generalise well from few records, but are slow to evaluate on a history. A
small feed-forward network is fast, and learns from them on as much forcing as it needs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from math import ceil

import numpy as np
import torch
from torch import Tensor

from romflame import Reals
from romflame.learning import (
    Fitted,
    Task,
    Weights,
    Windows,
    band_features,
    fitted_taps,
    network_graph,
)
from romflame_plugins.trainers.networks.forcing import invented_forcing
from romflame_plugins.trainers.networks.lessons import Lessons, train_teachers
from romflame_plugins.trainers.networks.runtime import Runtime, as_array, joined
from romflame_plugins.trainers.networks.students import Students
from romflame_plugins.trainers.networks.teachers import Parameters, Teachers

_TEACHER_STEPS, _STUDENT_STEPS = 2000, 4500
_CASES_PER_STEP, _MOST_CASES = 80, 1_000_000
_USUAL_PERIODS = 1200
"""Of the top of the band, in the training set. More data than that earns more steps."""
_AT_ONCE = 16
_STRAY = 0.1
_DROPPED = (
    "Training dropped the network, since the records show no nonlinearity beyond their noise, so "
    "the model is a linear filter and has no limit cycle."
)


def fit(
    task: Task,
    samples: Sequence[Windows],
    layers: Sequence[int],
    effort: float,
    runtime: Runtime,
) -> Fitted:
    """A network for each sample of the training windows."""
    train = task.train
    # A lone network learns from the mean of several teachers. An ensemble averages by itself.
    teachers, batch = (3, 512) if samples[0] is train else (1, 256)
    effort *= np.clip(len(train) * train.dt * task.band / _USUAL_PERIODS, 1, 16) ** 0.5
    steps = ceil(effort * _TEACHER_STEPS), ceil(effort * _STUDENT_STEPS)
    groups = [samples[first : first + _AT_ONCE] for first in range(0, len(samples), _AT_ONCE)]
    done, total = count(1), len(groups) * sum(steps)
    features = band_features(train.taps, train.dt, task.band)
    features /= (train.at_most(2000) @ features).std(axis=0).max()
    school = _School(
        task,
        features,
        teachers,
        layers,
        *steps,
        batch,
        runtime,
        lambda: task.progress(next(done), total),
    )
    taps, networks, shares = zip(*map(school.fit, groups), strict=True)
    share = float(np.concatenate(shares).mean())
    graph = network_graph(np.vstack(taps).T, joined(networks) if share else (), features)
    return Fitted(
        graph,
        band_limited=True,
        facts={"share_of_network": share},
        caveats=() if share else (_DROPPED,),
    )


@dataclass(frozen=True, eq=False)
class _School:
    task: Task
    features: Reals
    teachers: int
    layers: Sequence[int]
    teacher_steps: int
    student_steps: int
    batch: int
    runtime: Runtime
    advance: Callable[[], None]

    def fit(self, samples: Sequence[Windows]) -> tuple[Reals, list[Weights], Reals]:
        """Each member's taps, its layers, and the share of its network that is kept."""
        task, runtime = self.task, self.runtime
        filters = np.array([fitted_taps(sample, task.band, quiet=False) for sample in samples])
        left = _left_over(task, samples, filters)
        scale = float(left[:, task.train.ends].std()) + 1e-30
        left /= scale
        pupil = np.arange(len(samples)).repeat(self.teachers).tolist()
        teachers = Teachers(task, filters[pupil], runtime)
        training = Lessons(teachers, [samples[i] for i in pupil], left[pupil])
        validation = Lessons(teachers, [task.validation] * len(pupil), left[pupil])
        parameters, errors = train_teachers(
            task, training, validation, self.teacher_steps, self.advance
        )
        students = Students(len(samples), [self.features.shape[1], *self.layers], runtime)
        shares = np.zeros(len(samples))
        if errors.min() < 0.98:
            examples = self._examples(teachers, parameters)
            students.learn(*examples, self.student_steps, self.batch, self.advance)
            checked = task.validation.at_most(20_000)
            added = as_array(students(runtime.tensor(checked @ self.features)))
            for i in range(len(samples)):
                shares[i] = _earned_share(checked, added[i], left[i, checked.ends])
        # What the network does not explain is noise, which a filter must not turn into gain.
        for i in np.flatnonzero(shares < 1).tolist():
            filters[i] += (1 - shares[i]) * (fitted_taps(samples[i], task.band) - filters[i])
        direct, layers = students.exported(scale * shares)
        return filters + direct @ self.features.T, layers, shares

    @torch.no_grad()
    def _examples(self, teachers: Teachers, parameters: Parameters) -> tuple[Tensor, Tensor]:
        """[cases, features] of invented forcing, and the answers [members, cases]."""
        taps, stride = self.task.train.taps, teachers.stride
        skipped, kept = 2 * teachers.warm_up, 4 * teachers.warm_up
        sequences = ceil(min(_CASES_PER_STEP * self.student_steps, _MOST_CASES) / kept)
        forcing = invented_forcing(
            self.task, sequences, taps + (skipped + kept - 1) * stride, self.runtime.random
        )
        tensor, features, answers = self.runtime.tensor, [], []
        limiting, filters = tensor(self.features[::-1]), tensor(teachers.filters[::-1])
        for u in map(tensor, forcing):
            windows = u.unfold(-1, taps, stride).transpose(0, 1).contiguous()
            features.append(windows[skipped:].flatten(0, 1) @ limiting)
            each = teachers(parameters, torch.einsum("tsl,lmi->mtsi", windows, filters))
            each = each[:, skipped:].nan_to_num(0.0).clamp(-100, 100)
            answers.append(each.reshape(-1, self.teachers, len(u) * kept).mean(dim=1))
        return self._with_stray_signals(torch.cat(features)), torch.cat(answers, dim=1)

    def _with_stray_signals(self, features: Tensor) -> Tensor:
        """Noise such as a signal outside the band makes, which teaches a network to ignore it."""
        weights = np.linalg.norm(self.features, axis=0)
        weights /= weights.max()
        shape = self.runtime.tensor(_STRAY * weights * np.sqrt(1 - weights))
        sizes = features.square().mean(dim=1, keepdim=True).sqrt()
        return features + shape * sizes * self.runtime.normal(*features.shape)


def _left_over(task: Task, samples: Sequence[Windows], filters: Reals) -> Reals:
    """What each filter leaves of q, [members, places], on the training and validation windows."""
    left = np.zeros((len(filters), len(task.train.u)), np.float32)
    for windows in (task.train, task.validation):
        left[:, windows.ends] = windows.targets - (windows @ filters.T).T
    records = task.train.at_places(np.arange(left.shape[1])).records
    for own, sample in zip(left, samples, strict=True):
        own -= sample.offsets(own[sample.ends])[records]
    return left


def _earned_share(windows: Windows, added: Reals, left: Reals) -> float:
    """How much of what a network adds to the FIR filter the validation set bears out.

    It is the regression coefficient, and 0 unless that stands clear of its standard error, which
    Bartlett's formula gives for signals that are correlated in time.
    """
    added, left = (each - windows.offsets(each)[windows.records] for each in (added, left))
    energy = added @ added + 1e-100
    share = float(added @ left / energy)
    spectra = (abs(np.fft.rfft(each, 2 * len(each))) ** 2 for each in (added, left - share * added))
    lags = min(windows.taps, len(windows))
    products = np.prod([np.fft.irfft(each)[:lags] for each in spectra], axis=0)
    variance = (2 * products @ np.linspace(1, 0, lags) - products[0]) / len(windows) / energy**2
    if not share > 3 * np.sqrt(abs(variance)):
        return 0.0
    return 1.0 if share > 0.85 else share
