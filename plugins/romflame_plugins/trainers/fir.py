"""The trainer `fir`."""

from collections.abc import Sequence

import numpy as np

from romflame.learning import Fitted, Task, Trainer, Windows, fitted_taps, network_graph


class Fir(Trainer):
    """A regularised, band-limited linear filter: the baseline of every report."""

    def fit(self, task: Task) -> Fitted:
        return fit_filters(task, [task.train])


def fit_filters(task: Task, samples: Sequence[Windows]) -> Fitted:
    """One member for each sample of the training windows."""
    taps = []
    for sample in samples:
        taps.append(fitted_taps(sample, task.band))
        task.progress(len(taps), len(samples))
    return Fitted(network_graph(np.column_stack(taps)), band_limited=True)
