"""A sweep over `cycles` that follows branches along one key, for every value of the others.

Whole searches are made at a few values of the key. The spans between them are jobs of their own,
so nothing depends on which worker takes which.
"""

import pickle
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise, product
from math import ceil, isfinite
from typing import Any, Self

import numpy as np

from romflame.case.combustor import Combustor
from romflame.commands.modes import trusted_frequency
from romflame.commands.sweep.boundary import traced_boundary
from romflame.commands.sweep.joining import handed_on, joined
from romflame.commands.sweep.spans import followed_span, whole_search
from romflame.errors import InputError
from romflame.freqdomain.eigenproblem import LinearLoop
from romflame.settings import Overrides
from romflame.studies.parallel import Job, Outcome, Workers
from romflame.studies.variants import Study, Variants, portable

_FEWEST_SEARCHES = 9


class _Loader:
    """Builds variants in any local process. Workers get the case as it was at the start."""

    def __init__(self, variants: Variants) -> None:
        import cloudpickle

        self.variants = variants
        try:
            self.pickled: bytes | None = cloudpickle.dumps(variants)
        except (pickle.PicklingError, TypeError):
            self.pickled = None

    def __getstate__(self) -> bytes | None:
        return self.pickled

    def __setstate__(self, pickled: bytes) -> None:
        self.variants, self.pickled = pickle.loads(pickled), pickled

    def __call__(self, held: Overrides, key: str, value: float) -> Combustor:
        return self.variants.loaded({**held, key: value})

    def at(self, held: Overrides, values: Overrides) -> Combustor:
        return self.variants.loaded({**held, **values})


@dataclass(frozen=True)
class Lines:
    load: _Loader
    varied: dict[str, list[Any]]
    real_keys: list[str]
    """Those that take any real number. Branches are followed along the first."""
    options: dict[str, Any]
    searches: int | None

    @classmethod
    def of(
        cls,
        variants: Variants,
        varied: dict[str, list[Any]],
        options: dict[str, Any],
        searches: int | None,
    ) -> Self | None:
        """Return None if no key can be followed."""
        keys = [key for key in varied if _is_real(variants, varied, key)]
        return cls(_Loader(variants), varied, keys, options, searches) if keys else None

    @property
    def key(self) -> str:
        return self.real_keys[0]

    @property
    def _held(self) -> list[dict[str, Any]]:
        """The other keys of each line."""
        others = {key: values for key, values in self.varied.items() if key != self.key}
        lines = (dict(zip(others, each, strict=True)) for each in product(*others.values()))
        return list({repr(line): line for line in lines}.values())

    def _spans(self, held: Overrides) -> list[list[float]]:
        """By default so many that no wave's phase round the loop turns more than once in each."""
        values, count = sorted(set(self.varied[self.key])), self.searches
        if count is None and len(values) > _FEWEST_SEARCHES:
            try:
                ends = [self.load(held, self.key, values[end]) for end in (0, -1)]
            except InputError:
                ends = []
            delays = [LinearLoop.of(combustor).sector_delay for combustor in ends] or [0]
            top = self.options.get("max_frequency") or max(map(trusted_frequency, ends), default=0)
            count = max(_FEWEST_SEARCHES, 1 + ceil(top * np.ptp(delays)))
        count = min(count or _FEWEST_SEARCHES, len(values))
        places = np.linspace(0, len(values) - 1, count).round().astype(int)
        return [values[first : last + 1] for first, last in pairwise(places)]

    def followed(
        self, study: Study, grid: list[dict[str, Any]], single: Callable[[Overrides], Job]
    ) -> tuple[list[Outcome], dict[str, Any]]:
        """The outcome of each point of the grid, and the fields that a `SweepResult` gains.

        Where a span fails, its points get the job `single`.
        """
        lines = [(held, self._spans(held)) for held in self._held]
        tell, jobs = study.progress, sum(2 * len(spans) + 1 for _, spans in lines)
        if tell:
            study.progress = lambda done, _: tell(
                min(done, jobs - 1) * len(grid) // jobs, len(grid)
            )
        with ExitStack() as stack:
            # These jobs read the case's files, which the workers of a cluster may not have.
            team = study.workers if self.load.pickled else Workers(1)
            if team.scheduler or team is not study.workers:
                team = stack.enter_context(Workers(team.count))
            labels = self._searched(study, lines)
            outcomes = self._completed(local := replace(study, workers=team), labels)
            diagram, points = self._diagram(labels, outcomes)
            missing = [values for values in grid if self._name(values) not in points]
            study.done = local.done
            points |= zip(map(self._name, missing), study.outcomes(missing, single), strict=True)
            found = [points[self._name(values)] for values in grid]
            boundary = self._boundary(local, grid, found)
        diagram["boundaries"] = boundary.get("boundaries", ())
        if "error" in boundary:
            diagram["warnings"].append(f"The stability boundary was lost: {boundary['error']}")
        if tell:
            tell(len(grid), len(grid))
        return found, diagram

    def _name(self, values: Overrides) -> tuple[str, float]:
        return repr({k: v for k, v in values.items() if k != self.key}), values[self.key]

    def _searched(
        self, study: Study, lines: list[tuple[dict[str, Any], list[list[float]]]]
    ) -> list[list[dict[str, Any]]]:
        """For each line, what each of its spans starts from."""

        def prepare(label: dict[str, Any]) -> Job:
            combustor = self.load.variants.loaded(label["search"])
            return partial(whole_search, portable(combustor), **self.options)

        labels = [
            {"search": held | {self.key: value}}
            for held, spans in lines
            for value in (spans[0][0], *(span[-1] for span in spans))
        ]
        found = iter(study.outcomes(labels, prepare))
        return [
            [
                {"held": held, "values": values, "ends": list(ends)}
                for values, ends in zip(
                    spans, pairwise(next(found) for _ in [0, *spans]), strict=True
                )
            ]
            for held, spans in lines
        ]

    def _completed(self, study: Study, lines: list[list[dict[str, Any]]]) -> list[list[Outcome]]:
        """A branch may reach a cycle that the search missed. The next span then takes it on."""

        def prepare(span: dict[str, Any]) -> Job:
            if any("error" in end for end in span["ends"]):
                return dict
            load = partial(self.load, span["held"], self.key)
            return partial(followed_span, load, span["values"], span["ends"], self.options)

        for _ in range(2 * max(map(len, lines))):
            done = study.done
            found = iter(study.outcomes([span for line in lines for span in line], prepare))
            outcomes = [[next(found) for _ in line] for line in lines]
            if not sum(map(handed_on, lines, outcomes)):
                break
            study.done = done
        return outcomes

    def _diagram(
        self, lines: list[list[dict[str, Any]]], outcomes: list[list[Outcome]]
    ) -> tuple[dict[str, Any], dict[tuple[str, float], Outcome]]:
        branches, bifurcations, points, failures = list[Any](), [], {}, []
        for spans, found in zip(lines, outcomes, strict=True):
            held, numbers = spans[0]["held"], dict[Any, int]()
            for fields, pieces in joined(found, [span["values"][0] for span in spans[1:]]):
                numbers |= dict.fromkeys(pieces, len(branches))
                branches.append(fields | {"held": held})
            for place, (span, outcome) in enumerate(zip(spans, found, strict=True)):
                failures += [(span["values"], outcome["error"])] if "error" in outcome else []
                for value, point in zip(span["values"], outcome.get("points", ()), strict=False):
                    cycles = [c | {"branch": numbers[place, c["branch"]]} for c in point["cycles"]]
                    points[repr(held), value] = point | {"cycles": cycles}
                for mark in sorted(outcome.get("bifurcations", ()), key=lambda m: m["value"]):
                    fields = mark | {"branch": numbers.get((place, mark.get("branch")))}
                    bifurcations.append(fields | {"values": {self.key: fields.pop("value")} | held})
        warnings = [
            f"No branch was followed from {self.key} = {values[0]:g} to {values[-1]:g}, and each "
            f"point there was searched alone: {error}"
            for values, error in failures[:3]
        ]
        diagram = {"followed": self.key, "branches": branches, "bifurcations": bifurcations}
        return diagram | {"warnings": warnings}, points

    def _boundary(self, study: Study, grid: list[dict[str, Any]], found: list[Outcome]) -> Outcome:
        keys = [key for key, values in self.varied.items() if len(values) > 1]
        if len(keys) != 2 or keys != self.real_keys:
            return {}
        points = [
            (values[keys[0]], values[keys[1]], outcome["linearly_stable"])
            for values, outcome in zip(grid, found, strict=True)
            if "error" not in outcome
        ]
        job = partial(traced_boundary, partial(self.load.at, grid[0]), keys, points)
        return study.outcomes([{"boundary": points}], lambda _: job)[0] if points else {}


def _is_real(variants: Variants, varied: dict[str, list[Any]], key: str) -> bool:
    """Whether the case takes a value between two of the key's own, as a count would not."""
    if not all(type(value) in (int, float) and isfinite(value) for value in varied[key]):
        return False
    pairs = list(pairwise(sorted(set(varied[key]))))
    for place, (low, high) in product((0, -1), pairs[len(pairs) // 2 :][:1] + pairs[-1:]):
        others = {name: values[place] for name, values in varied.items()}
        with suppress(InputError):
            variants.loaded(others | {key: low + (high - low) / np.pi})
            return True
    return False
