"""The default way to fit networks: how many steps it takes, and the graph that it gives."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from math import ceil

import numpy as np

from romflame import Reals
from romflame.learning import Fitted, Task, Windows, band_features, network_graph
from romflame_plugins.trainers.fir import Sampler
from romflame_plugins.trainers.networks.distillation import Distillation, Members, Steps
from romflame_plugins.trainers.networks.members import joined, one_thread

_FIRST_FIT, _FINAL_FIT = Steps(1000, 1000), Steps(2000, 3500)
_USUAL_PERIODS = 1200
"""Of the main part of the band, in the training set. More data than that earns more steps."""
_TEACHERS, _TEACHERS_IF_SHORT = 2, 4
"""Teachers differ more the less data they have, so their mean gains more."""
_AT_ONCE = 16
_MEMBERS_EFFORT = 0.5
"""A member of an ensemble takes fewer steps, since the mean over members evens out the rest."""
_DROPPED = (
    "Training dropped the network, since it found no nonlinearity beyond the records' noise, so "
    "the model is a linear filter and has no limit cycle."
)


def fit(
    task: Task,
    sampler: Sampler,
    layers: Sequence[int],
    effort: float,
    final_fit: bool,
    random: np.random.Generator,
) -> Fitted:
    """A network for each sample of the training windows."""
    train, samples = task.train, sampler(task.train)
    periods = len(train) * train.dt * train.frequency_below(0.9)
    alone = samples[0] is train
    # A lone network learns from the mean of several teachers. An ensemble averages by itself.
    teachers = (_TEACHERS if periods > _USUAL_PERIODS / 2 else _TEACHERS_IF_SHORT) if alone else 1
    # Overtones of the forcing are more to learn, so here the whole band counts.
    amount = 0.9 * task.band * len(train) * train.dt / _USUAL_PERIODS
    effort *= np.clip(amount, 1, 16) ** 0.5 * (1 if alone else _MEMBERS_EFFORT)
    # On short records the teachers limit the accuracy, and on long ones the students do.
    efforts = effort * np.array([np.clip(0.8 * _USUAL_PERIODS / periods, 1, 4) ** 0.5, 1])
    first, final = (Steps(*map(ceil, efforts * each)) for each in (_FIRST_FIT, _FINAL_FIT))
    if not final_fit:
        first, final = Steps(*np.add(first, final).tolist()), Steps(0, 0)
    features = band_features(train.taps, train.dt, task.band)
    features /= (train.at_most(2000) @ features).std(axis=0).max()
    parts = [slice(start, start + _AT_ONCE) for start in range(0, len(samples), _AT_ONCE)]
    done, total = count(1), len(parts) * (sum(first) + sum(final))

    def advance() -> None:
        task.progress(next(done), total)

    groups = [Distillation(task, samples[p], features, layers, teachers, random) for p in parts]

    def fit_again(every: Windows) -> Fitted:
        # A member keeps its sample of the training set, and adds one of the other windows.
        added = sampler(every[~np.isin(every.ends, train.ends)])
        ends = (np.append(old.ends, new.ends) for old, new in zip(samples, added, strict=True))
        wider = [every.at_places(np.sort(each)) for each in ends]
        with one_thread():
            members = [
                group.fit_again(every, wider[part], final, advance)
                for group, part in zip(groups, parts, strict=True)
            ]
            return _fitted(members, features)

    members = [group.fit(first, advance) for group in groups]
    return replace(_fitted(members, features), final_fit=fit_again)


def _fitted(groups: Sequence[Members], features: Reals) -> Fitted:
    taps, networks, shares = zip(*groups, strict=True)
    share = float(np.concatenate(shares).mean())
    return Fitted(
        network_graph(np.vstack(taps).T, joined(networks) if share else (), features),
        band_limited=True,
        facts={"share_of_network": share},
        caveats=() if share else (_DROPPED,),
    )
