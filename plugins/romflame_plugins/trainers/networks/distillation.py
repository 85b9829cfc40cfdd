"""romflame's own recipe: a linear filter, recurrent teachers for the rest, and their distillation.

Recurrent teachers generalise well from few records, but are slow to evaluate on a history. A
small feed-forward student is fast, and learns from them on as much forcing as it needs.
"""

from collections.abc import Callable, Sequence
from math import ceil
from typing import NamedTuple

import numpy as np

from romflame import Reals
from romflame.learning import Task, Weights, Windows, fitted_taps
from romflame_plugins.trainers.networks.forcing import invented_forcing
from romflame_plugins.trainers.networks.students import Students
from romflame_plugins.trainers.networks.teacher_training import (
    Sequences,
    train_further,
    train_until_best,
)
from romflame_plugins.trainers.networks.teachers import Parameters, Teachers

_CASES_PER_STEP, _MOST_CASES = 80, 1_000_000
_STRAY = 0.1
_MEMBERS_RESTRAINT = 0.2
"""Weight decay and early stopping pull a fit towards the linear filter, whose gain is that of the
saturated flame. An ensemble's spread cannot show a bias that all members share, so they get this
share of the decay, and take every step of the final fit. Their mean evens out the added scatter."""


class Steps(NamedTuple):
    """Of the optimiser."""

    teachers: int
    students: int


class Members(NamedTuple):
    filters: Reals
    """[members, taps]"""
    layers: list[Weights]
    shares: Reals
    """How much of each member's network is kept."""


class Distillation:
    """A few members, which are fitted side by side: first to the training set, and then to all."""

    def __init__(
        self,
        task: Task,
        samples: Sequence[Windows],
        features: Reals,
        layers: Sequence[int],
        teachers_each: int,
        random: np.random.Generator,
    ) -> None:
        self.task, self.samples, self.features, self.random = task, samples, features, random
        self.teachers_each, self.alone = teachers_each, teachers_each > 1
        self.batch = 512 if self.alone else 256
        self.members = np.arange(len(samples)).repeat(self.teachers_each).tolist()
        """The member that each teacher belongs to."""
        self.filters = np.array([fitted_taps(each, task.band, quiet=False) for each in samples])
        self.left = self._left_over([task.train, task.validation])
        self.scale = float(self.left[:, task.train.ends].std()) + 1e-30
        self.teachers = Teachers(task.train, task.band, self.filters[self.members])
        self.students = Students(len(samples), [features.shape[1], *layers], random)
        self.shares = np.zeros(len(samples))

    def fit(self, steps: Steps, advance: Callable[[], None]) -> Members:
        task = self.task
        training = self._sequences(self.samples, self.left)
        validation = self._sequences([task.validation] * len(self.samples), self.left)
        self.stopped = train_until_best(training, validation, steps.teachers, self.random, advance)
        if self.stopped.errors.min() < 0.98:
            self._distil(task.train, self.stopped.weights, steps.students, advance)
            checked = task.validation.at_most(20_000)
            added = self.students(checked @ self.features)[0].astype(float)
            for i, left in enumerate(self.left[:, checked.ends] / self.scale):
                self.shares[i] = _earned_share(checked, added[i], left)
        return self._exported(self.samples)

    def fit_again(
        self, every: Windows, samples: Sequence[Windows], steps: Steps, advance: Callable[[], None]
    ) -> Members:
        """Carry on with all windows."""
        if self.shares.any():
            training = self._sequences(samples, self._left_over([every]))
            stopped = self.stopped if self.alone else self.stopped._replace(useful=1)
            weights = train_further(training, stopped, steps.teachers, self.random, advance)
            self._distil(every, weights, steps.students, advance)
        return self._exported(samples)

    def _sequences(self, samples: Sequence[Windows], left: Reals) -> Sequences:
        each = [samples[member] for member in self.members]
        restraint = 1 if self.alone else _MEMBERS_RESTRAINT
        return Sequences(self.teachers, each, left[self.members] / self.scale, restraint)

    def _left_over(self, sets: Sequence[Windows]) -> Reals:
        """What each filter leaves of q on these sets, [members, places]."""
        left = np.zeros((len(self.filters), len(sets[0].u)), np.float32)
        for windows in sets:
            left[:, windows.ends] = windows.targets - (windows @ self.filters.T).T
        records = sets[0].at_places(np.arange(left.shape[1])).records
        for own, first in zip(left, self.samples, strict=True):
            own -= first.offsets(own[first.ends])[records]
        return left

    def _distil(
        self, windows: Windows, weights: Sequence[Reals], steps: int, advance: Callable[[], None]
    ) -> None:
        """Fit the students to their teachers' answers to forcing like that of `windows`."""
        teachers, taps, random = self.teachers, windows.taps, self.random
        skipped, kept = 2 * teachers.warm_up, 4 * teachers.warm_up
        sequences = ceil(min(_CASES_PER_STEP * steps, _MOST_CASES) / kept)
        length = taps + (skipped + kept - 1) * teachers.stride
        filters = np.hstack([self.features, teachers.filters.reshape(taps, -1)])[::-1]
        filters, features, answers = np.ascontiguousarray(filters, np.float32), [], []
        for u in invented_forcing(windows, self.task.band, sequences, length, random):
            histories = np.lib.stride_tricks.sliding_window_view(u, taps, 1)[:, :: teachers.stride]
            filtered = np.ascontiguousarray(histories.swapaxes(0, 1), np.float32) @ filters
            own, inputs = np.split(filtered, [self.features.shape[1]], axis=2)
            inputs = np.moveaxis(inputs.reshape(*inputs.shape[:2], len(self.members), -1), 2, 0)
            outputs = teachers(Parameters(*weights[:2]), inputs)[0][:, skipped:]
            features.append(own[skipped:].reshape(-1, own.shape[2]))
            answers.append(outputs.reshape(-1, self.teachers_each, len(u) * kept).mean(axis=1))
        given = self._with_stray_signals(np.concatenate(features))
        self.students.learn(given, np.concatenate(answers, axis=1), steps, self.batch, advance)

    def _with_stray_signals(self, features: Reals) -> Reals:
        """Noise such as a signal outside the band makes, which teaches a network to ignore it."""
        weights = np.linalg.norm(self.features, axis=0)
        weights /= weights.max()
        noise = self.random.standard_normal(features.shape, np.float32)
        noise *= _STRAY * weights * np.sqrt(1 - weights)
        noise *= np.sqrt(np.square(features).mean(axis=1, keepdims=True))
        return np.asarray(features + noise)

    def _exported(self, samples: Sequence[Windows]) -> Members:
        filters = self.filters.copy()
        # What the network does not explain is noise, which a filter must not turn into gain.
        for i in np.flatnonzero(self.shares < 1).tolist():
            quiet = fitted_taps(samples[i], self.task.band)
            filters[i] += (1 - self.shares[i]) * (quiet - filters[i])
        direct, layers = self.students.exported(self.scale * self.shares)
        return Members(filters + direct @ self.features.T, layers, self.shares)


def _earned_share(windows: Windows, added: Reals, left: Reals) -> float:
    """How much of what a network adds to the FIR filter the validation set bears out.

    It is the regression coefficient, shrunk by Breiman's garrote: to 0 within three standard
    errors, and hardly at all beyond ten. Bartlett's formula gives that error for signals that are
    correlated in time.
    """
    added, left = (each - windows.offsets(each)[windows.records] for each in (added, left))
    energy = added @ added + 1e-100
    share = float(added @ left / energy)
    spectra = (abs(np.fft.rfft(each, 2 * len(each))) ** 2 for each in (added, left - share * added))
    lags = min(windows.taps, len(windows))
    products = np.prod([np.fft.irfft(each)[:lags] for each in spectra], axis=0)
    variance = (2 * products @ np.linspace(1, 0, lags) - products[0]) / len(windows) / energy**2
    if not share > (doubt := 3 * float(np.sqrt(abs(variance)))):
        return 0.0
    share = min(share, 1) * (1 - (doubt / share) ** 2)
    return 1.0 if share > 0.85 else share
