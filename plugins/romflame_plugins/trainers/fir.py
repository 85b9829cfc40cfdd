"""The trainer `fir`."""

from collections.abc import Callable, Sequence

import numpy as np

from romflame.learning import Fitted, Task, Trainer, Windows, fitted_taps, network_graph

Sampler = Callable[[Windows], Sequence[Windows]]
"""Gives each member of a model its own sample of some windows."""


class FirTrainer(Trainer):
    """A regularised, band-limited linear filter: the baseline of every report."""

    def fit(self, task: Task) -> Fitted:
        return fit_filters(task, task.train, lambda windows: [windows])


def fit_filters(task: Task, windows: Windows, sampler: Sampler) -> Fitted:
    """One filter for each sample of the windows."""
    taps, samples = [], sampler(windows)
    for sample in samples:
        taps.append(fitted_taps(sample, task.band))
        task.progress(len(taps), len(samples))
    return Fitted(
        network_graph(np.column_stack(taps)),
        band_limited=True,
        final_fit=lambda every: fit_filters(task, every, sampler),
    )
