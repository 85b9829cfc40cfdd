"""Variants of one case, each loaded and ready to be sent to a worker."""

import hashlib
import json
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from romflame.analysis.eigenmodes import modes
from romflame.analysis.starting import start_from
from romflame.arrays import Progress
from romflame.case.combustor import Combustor, FlameChoice, build_combustor
from romflame.case.flames import CaseLoader
from romflame.case.schema import Case
from romflame.errors import InputError
from romflame.settings import Overrides
from romflame.simulation.running import simulate
from romflame.studies.runner import Job, Journal, Outcome, Workers
from romflame.version import __version__


class Variants:
    """Flame models are loaded again only when a variant changes their keys."""

    def __init__(self, case: Case, flame: FlameChoice) -> None:
        self.case = case.model_copy(update={"reference": None})
        self._flame = flame
        self._loaders: dict[str, CaseLoader] = {}

    def loaded(self, overrides: Overrides) -> Combustor:
        case = self.case.updated(overrides)
        of_flames = repr([item for item in overrides.items() if item[0].startswith("flames")])
        if of_flames not in self._loaders and len(self._loaders) >= 32:
            del self._loaders[next(iter(self._loaders))]
        loader = self._loaders.setdefault(of_flames, CaseLoader(case))
        loader.case = case
        return build_combustor(loader, self._flame)

    def fingerprint(self, first: Combustor) -> str:
        """Changes with anything that could change a result, so that no stale point is reused."""
        import cloudpickle

        live = [f for f in (*self.case.flames.values(), self._flame) if not _is_plain(f)]
        try:
            objects = cloudpickle.dumps(live)
        except (pickle.PicklingError, TypeError):
            objects = repr(live).encode()
        described = repr((__version__, first.provenance, self._flame if not live else None))
        return hashlib.sha256(described.encode() + objects).hexdigest()


def _is_plain(value: object) -> bool:
    if isinstance(value, Mapping):
        return all(map(_is_plain, value.values()))
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return isinstance(value, str | int | float | Path | None)


def portable(combustor: Combustor) -> Combustor:
    """Without what only the sender needs."""
    bare = Case.model_construct(run=combustor.case.run, source=combustor.case.source)
    return replace(combustor, case=bare, provenance=type(combustor.provenance)())


@dataclass
class Study:
    """Runs labelled jobs once each, whether in this call or in an earlier one that was killed."""

    workers: Workers
    journal: Journal
    fingerprint: str
    total: int
    progress: Progress | None
    done: int = 0

    def outcomes(self, labels: Iterable[Any], prepare: Callable[[Any], Job]) -> list[Outcome]:
        """`prepare` makes the job of a label. It runs here, where the files are."""
        ordered = [(self._key(label), label) for label in labels]
        missing = {key: label for key, label in ordered if key not in self.journal.known}
        self.done += len(ordered) - len(missing)

        def jobs() -> Iterator[tuple[str, Job]]:
            for key, label in missing.items():
                try:
                    yield key, prepare(label)
                except InputError as error:
                    yield key, partial(dict, error=str(error))

        for key, outcome in self.workers.run(jobs(), len(missing)):
            self.journal.add(key, outcome)
            self.done += 1
            if self.progress:
                self.progress(self.done, self.total)
        return [self.journal.known[key] for key, _ in ordered]

    def _key(self, label: Any) -> str:
        text = self.fingerprint + json.dumps(label, default=repr)
        return hashlib.sha256(text.encode()).hexdigest()[:24]


def brief_within_band(combustor: Combustor) -> Outcome:
    """Where a run oscillates outside its flame's band, the modes inside speak for the sample."""
    outcome = brief(combustor)
    if not outcome["outside_band"]:
        return outcome
    lowest = max(model.traits.lowest_frequency for model in combustor.flames)
    mode = modes(combustor, min_frequency=lowest, shapes=False).least_stable
    frequency = mode.frequency if mode else None
    return {
        "state": "growing" if mode and mode.growth_rate > 0 else "stable",
        "frequency": frequency,
        "order": (frequency or 0) * combustor.acoustics.slowest_period,
        "growth_rate": mode.growth_rate if mode else None,
        "amplitude": None,
        "harmonics": None,
        "outside_band": True,
    }


def brief(combustor: Combustor) -> Outcome:
    """A run, as the few figures that a study keeps of it."""
    result = simulate(combustor, start_from(combustor))
    outcome = {"amplitude": None, "harmonics": None, "in_range": result.in_range} | result.lasting
    outcome["outside_band"] = bool(result.failures)
    # Unlike its frequency, this tells a mode from the others whatever the lengths of the ducts.
    outcome["order"] = (result.frequency or 0) * combustor.acoustics.slowest_period
    if result.harmonics and result.state != "stable":
        flames = len(result.flames)
        u, q = result.arrays["harmonics"].values[: 2 * flames, 0].reshape(2, flames)
        swing = {"amplitude": abs(u).max(initial=0), "q": [[z.real, z.imag] for z in q]}
        outcome["swing"] = {"frequency": result.frequency, **swing}
    return json.loads(json.dumps(outcome))  # type: ignore[no-any-return]
