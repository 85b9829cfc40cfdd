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

from romflame.arrays import Progress
from romflame.case.combustor import Combustor, FlameChoice, build_combustor
from romflame.case.load import CaseLoader
from romflame.case.schema import Case
from romflame.errors import InputError
from romflame.hooks import Registry
from romflame.settings import Overrides
from romflame.studies.checkpoint import Checkpoint
from romflame.studies.derivatives import Load
from romflame.studies.parallel import Job, Outcome, Workers
from romflame.version import __version__

_NUMBER = re.compile(r"(?<![\w'])-?\d[\d.]*(e[-+]?\d+)?")
_NO_CASE = Case.model_construct()


class Variants:
    """Flame models are loaded again only when a variant changes their keys."""

    def __init__(self, case: Case, flame: FlameChoice, registry: Registry | None) -> None:
        self.case = case.model_copy(update={"reference": None})
        self._flame, self._registry = flame, registry
        self._loaders: dict[str, CaseLoader] = {}
        self._last: Combustor | None = None

    def loaded(
        self, overrides: Overrides, like: Combustor | None = None, member: int | None = None
    ) -> Combustor:
        """With one `member` of each flame ensemble, if that is given.

        The acoustics are kept from `like`, or else from the last variant, if they are the same.
        """
        case = self.case.updated(overrides)
        of_flames = repr([item for item in overrides.items() if item[0].startswith("flames")])
        if of_flames not in self._loaders and len(self._loaders) >= 32:
            del self._loaders[next(iter(self._loaders))]
        if of_flames not in self._loaders:
            self._loaders[of_flames] = CaseLoader(case, self._registry)
        loader = self._loaders[of_flames]
        loader.case = case
        whole = self._last = build_combustor(loader, self._flame, like or self._last)
        if member is None or all(len(model.members) == 1 for model in whole.flames):
            return whole
        return whole.with_flames([m.members[member % len(m.members)] for m in whole.flames])

    def around(self, overrides: Overrides, member: int | None = None) -> Load:
        """What builds the neighbours of one variant."""
        return lambda further, like: self.loaded({**overrides, **further}, like, member)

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
    bare = _NO_CASE.model_copy(update={"run": combustor.case.run, "source": combustor.case.source})
    return replace(combustor, case=bare, settings={}, files={})


@dataclass
class Study:
    """Runs labelled jobs once each, whether in this call or in an earlier one that was killed."""

    workers: Workers
    journal: Checkpoint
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
