"""The figures of `run`."""

from functools import partial

from romflame.commands.run.result import RunResult
from romflame.page.drawing import Drawing
from romflame.report.combustor import combustor_drawings
from romflame.report.describing import operating_drawings
from romflame.report.oscillation import SignalFigures
from romflame.report.ramps import ramp_drawings
from romflame.report.ring import pattern_drawings
from romflame.report.timeline import Timeline

_MOST_PROBES = 6


def drawings(result: RunResult) -> dict[str, Drawing]:
    flame = result.flames.get(first := result.judged.removesuffix(".u"))
    figures = SignalFigures(Timeline(result), flame)
    probes = list(result.signals)[2 * len(result.flames) :]
    # One axis has one unit: that of pressure, if any probe has it.
    units = {name: result.arrays[name].units for name in probes}
    chosen = "Pa" if "Pa" in units.values() else next(iter(units.values()), None)
    alike = [name for name in probes if units[name] == chosen][:_MOST_PROBES]
    found = figures.drawings([f"{first}.u", f"{first}.q"] if flame else alike)
    leading = {"trace": found["trace"]} | ramp_drawings(result) | combustor_drawings(result.layout)
    found = leading | pattern_drawings(result.pattern) | found
    if flame is None:
        return found
    found |= operating_drawings(result.arrays, result.frequency, flame.band)
    if "periods" in found and result.amplitude:
        caption = "Heat release against velocity. A linear flame draws an ellipse."
        found["loop"] = Drawing(caption, partial(figures.against_judged, f"{first}.q"))
    if "periods" in found and alike:
        draw = partial(figures.periods, alike)
        found["probes"] = Drawing("The same periods at the probes.", draw, "loop" not in found)
    return found
