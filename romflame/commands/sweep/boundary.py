"""The stability boundary of a sweep over two keys."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise, product

import numpy as np

from romflame.case.combustor import Combustor
from romflame.freqdomain.linear_stability import LinearStability
from romflame.freqdomain.neutral_curve import stability_boundary
from romflame.settings import Overrides
from romflame.studies.parallel import Outcome


def traced_boundary(
    load: Callable[[Overrides], Combustor],
    keys: Sequence[str],
    points: Sequence[tuple[float, float, bool]],
) -> Outcome:
    """From the values of both keys at each point of the grid, and whether rest is stable there."""
    stable = {(x, y): is_stable for x, y, is_stable in points}
    xs, ys = (sorted({point[axis] for point in points}) for axis in (0, 1))
    low, size = np.array([xs[0], ys[0]], float), np.array([xs[-1] - xs[0], ys[-1] - ys[0]], float)
    if not size.all():
        return {"boundaries": []}

    @lru_cache(maxsize=64)
    def rest_at(*shares: float) -> LinearStability:
        values = np.minimum(low + size * shares, (xs[-1], ys[-1])).tolist()
        return LinearStability(load(dict(zip(keys, values, strict=True))))

    neighbours = [
        *(((x, y), (after, y)) for y, (x, after) in product(ys, pairwise(xs))),
        *(((x, y), (x, after)) for x, (y, after) in product(xs, pairwise(ys))),
    ]
    edges = [
        ((first - low) / size, (second - low) / size)
        for first, second in neighbours
        if {stable.get(first), stable.get(second)} == {True, False}
    ]
    return {
        "boundaries": [
            {
                "values": dict(zip(keys, (low + size * curve[:, 1:]).T.tolist(), strict=True)),
                "frequency": curve[:, 0].tolist(),
            }
            for curve in stability_boundary(rest_at, edges)
        ]
    }
