"""The figures of `sweep`: maps where two keys were varied, and curves along one."""

from functools import partial

import numpy as np

from romflame.commands.sweep.result import SweepResult
from romflame.page.drawing import Drawing
from romflame.page.marks import short
from romflame.report.sweep_grid import LABELS, Grid, Key
from romflame.report.sweep_lines import draw_lines
from romflame.report.sweep_maps import figure_map, state_map


def drawings(result: SweepResult) -> dict[str, Drawing]:
    grid = Grid.of(result)
    names = [name for name in LABELS if grid.has(name)]
    if result.over != "modes" and "amplitude" not in names:
        names.insert(0, "amplitude")  # a stable rest, and growth without end, are worth showing
    if result.over == "modes":
        names = ["growth_rate", *(name for name in names if name != "growth_rate")]
    held = ", ".join(f"{key.name} = {short(key.values[0])}" for key in grid.fixed)
    found = _maps(grid, grid.across) if grid.across else {}
    for name in names:
        found[name] = Drawing(_caption(grid, name), partial(draw_lines, grid, name))
    first = next(iter(found))
    found[first] = found[first]._replace(wide=len(found) % 2 == 1)
    return {
        name: each._replace(caption=f"{each.caption} With {held}.") if held else each
        for name, each in found.items()
    }


def _maps(grid: Grid, across: Key) -> dict[str, Drawing]:
    caption = "The state at each point."
    caption += " Bistable points are stable in one direction only." if grid.both_ways else ""
    found = {"map": Drawing(caption, partial(state_map, grid, across))}
    for name, label in LABELS.items():
        if grid.has(name, way=0):
            way = ", on the way up" if grid.both_ways else ""
            caption = f"The {label.rpartition(' (')[0]}{way}."
            caption += " Blank points have none." if np.isnan(grid.figure(name)[0]).any() else ""
            found[f"{name}_map"] = Drawing(caption, partial(figure_map, grid, across, name))
    return found


def _caption(grid: Grid, name: str) -> str:
    over = grid.result.over
    match name:
        case "amplitude" if grid.result.followed == grid.along.name:
            return (
                "The bifurcation diagram. Stable branches are solid, unstable ones dashed, and a "
                "filled mark is a change of stability."
            )
        case "amplitude" if over == "cycles":
            return "The cycles at each point. Stable ones are filled, unstable ones hollow."
        case "amplitude" if over == "uncertainty":
            return "The mean amplitude of the largest group of samples that oscillates."
        case "amplitude" if grid.both_ways:
            return "The bifurcation diagram. Where up and down differ, there is hysteresis."
        case "amplitude" if not grid.along.numeric:
            return "The amplitude that each run settles on."
        case "amplitude":
            return "The bifurcation diagram: the amplitude that each run settles on."
        case "frequency" if over == "cycles":
            return "The frequencies of the cycles."
        case "frequency" | "growth_rate" if over == "modes":
            return f"The {name.replace('_', ' ')} of the least stable mode."
        case "frequency":
            return "The frequency; if stable, that of the least damped mode."
        case "growth_rate":
            return "The growth rate while the amplitude is small."
        case "threshold":
            return "The amplitude that triggers an oscillation from a stable rest."
    return "The share of the samples that are unstable."
