"""Variants of one case, each loaded and ready to be sent to a worker."""

import hashlib
import json
import pickle
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from romflame.analysis.rest import Rest
from romflame.arrays import Progress
from romflame.case.combustor import Combustor, FlameChoice, build_combustor
from romflame.case.flames import CaseLoader
from romflame.case.schema import Case
from romflame.errors import InputError
from romflame.settings import Overrides
from romflame.studies.prediction import final_oscillation, simulate
from romflame.studies.runner import Job, Journal, Outcome, Workers
from romflame.version import __version__

_NUMBER = re.compile(r"(?<![\w'])-?\d[\d.]*(e[-+]?\d+)?")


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


def sample(combustor: Combustor) -> Outcome:
    """A run and its modes. If it oscillates outside its flame's band, those inside count."""
    rest = Rest(combustor)
    outcome = _brief(rest)
    period, roots = combustor.acoustics.slowest_period, rest.modes
    frequencies = (roots.imag / (2 * np.pi)).tolist()
    # Unlike its frequency, its order tells a mode from the others whatever the ducts' lengths.
    outcome["modes"] = [
        [f, s, f * period] for f, s in zip(frequencies, roots.real.tolist(), strict=True)
    ]
    if outcome["outside_band"]:
        coverages = [model.traits.coverage for model in combustor.flames]
        inside = [m for m in outcome["modes"] if all(c.amplitudes_at(m[0]) for c in coverages)]
        frequency, growth_rate, _ = max(inside, key=lambda mode: mode[1], default=(None, None, 0))
        state = "growing" if (growth_rate or 0) > 0 else "undetermined"
        outcome |= {"state": state, "frequency": frequency, "growth_rate": growth_rate}
        outcome |= {"amplitude": None, "harmonics": None}
    return outcome | {"order": (outcome["frequency"] or 0) * period}


def brief(combustor: Combustor) -> Outcome:
    """A run, as the few figures that a study keeps of it."""
    return _brief(Rest(combustor))


def _brief(rest: Rest) -> Outcome:
    result = simulate(rest)
    outcome = {"amplitude": None, "harmonics": None, "in_range": result.in_range} | result.lasting
    outcome["warnings"] = [*result.failures, *result.warnings]
    outcome["outside_band"] = bool(result.failures) and result.state != "undetermined"
    if result.state != "stable":
        outcome["swing"] = final_oscillation(result)
    return json.loads(json.dumps(outcome))  # type: ignore[no-any-return]


def warnings_of(outcomes: Sequence[Outcome], noun: str) -> list[str]:
    """Every kind of warning that some of them gave, once, with their number."""
    kinds = defaultdict[str, list[str]](list)
    for outcome in outcomes:
        # Sentences that differ only in their figures are of one kind.
        texts = {_NUMBER.sub("", text): text for text in outcome.get("warnings", ())}
        for kind, text in texts.items():
            kinds[kind].append(text)
    errors = [outcome["error"] for outcome in outcomes if "error" in outcome]
    failed = [f"{len(errors)} of {len(outcomes)} {noun} failed; the first: {e}" for e in errors[:1]]
    return failed + [
        texts[0]
        if texts.count(texts[0]) == len(outcomes) - len(errors)
        else f"{len(texts)} of {len(outcomes)} {noun}, of which the first: {texts[0]}"
        for texts in kinds.values()
    ]
