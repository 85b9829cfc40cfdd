"""The figures of `compare`. A flame has the same colour in all of them."""

from functools import partial
from typing import TYPE_CHECKING

from romflame.commands.compare import ComparedFlame, CompareResult
from romflame.page import marks
from romflame.page.drawing import Drawing
from romflame.page.marks import UNBOUNDED
from romflame.report.describing import finish, part_of
from romflame.report.harmonics import harmonic_bars

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_IN_REFERENCE = {"amplitude": "amplitude of u", "growth_rate": "growth rate"}


def drawings(result: CompareResult) -> dict[str, Drawing]:
    captions = {
        "amplitude": "The amplitude that each flame settles on.",
        "frequency": "The frequency; if stable, that of the least damped mode.",
        "growth_rate": "The growth rate while the amplitude is small.",
    }
    found = {k: Drawing(text, partial(_side_by_side, result, k)) for k, text in captions.items()}
    series = {
        name: (_colour(result, name), flame.harmonics["q"])
        for name, flame in result.flames.items()
        if flame.harmonics and "q" in flame.harmonics and flame.state not in UNBOUNDED
    }
    caption = f"The describing functions at amplitude {result.operating_amplitude:.3g}."
    found["growth_rate"] = found["growth_rate"]._replace(wide=not series)
    if series:
        draw = partial(harmonic_bars, series, "amplitude of q (-)")
        found["harmonics"] = Drawing("The harmonics of the heat release.", draw)
    if result.ranking:
        found["records"] = Drawing("Each flame's error on the records.", partial(_errors, result))
    return found | {
        "gain": Drawing(caption, partial(_describing, result, "gain")),
        "phase": Drawing("Their phases. A lag is negative.", partial(_describing, result, "phase")),
    }


def _colour(result: CompareResult, name: str) -> str:
    return f"C{list(result.flames).index(name)}"


def _value(flame: ComparedFlame, figure: str) -> float | None:
    return None if figure == "amplitude" and flame.state in UNBOUNDED else getattr(flame, figure)


def _side_by_side(result: CompareResult, figure: str, ax: "Axes") -> None:
    for row, (name, flame) in enumerate(result.flames.items()):
        value, colour = _value(flame, figure), _colour(result, name)
        if value is not None and figure == "frequency":
            ax.plot(value, row, "o", color=colour, markersize=7)
            marks.write_by(ax, f"{value:.5g}", value, row)
        elif value is not None:
            ax.barh(row, value, 0.6, color=colour)
        if value is None or (figure == "amplitude" and flame.state != "limit_cycle"):
            text, place = f" {marks.words(flame.state)}", ax.get_yaxis_transform()
            ax.text(0.01, row, text, transform=place, va="center", fontsize="small")
    ax.set_xlabel(marks.LABELS[figure])
    if figure == "amplitude":
        _without_feedback(result, ax)
    elif figure == "growth_rate":
        ax.axvline(0, color=marks.GREY, linewidth=0.8)
    checks = (check for flame in result.flames.values() for check in flame.reference)
    wanted = _IN_REFERENCE.get(figure, figure)
    expected = next((check.expected for check in checks if check.quantity == wanted), None)
    if isinstance(expected, float):
        ax.axvline(expected, color=marks.GREY, linestyle="--", label="reference")
    if figure == "amplitude":
        ax.set_xlim(0, 1.08 * ax.dataLim.x1 if ax.dataLim.x1 > 0 else 1)
    elif figure == "frequency":
        ax.margins(x=0.12)
        marks.at_least(ax, "x")
    marks.name_ticks(ax, "y", result.flames)
    ax.set_ylabel("flame")
    marks.legend(ax)


def _without_feedback(result: CompareResult, ax: "Axes") -> None:
    alone = [flame.amplitude_without_feedback for flame in result.flames.values()]
    if points := [(amplitude, row) for row, amplitude in enumerate(alone) if amplitude]:
        label = "if no harmonic fed back"
        ax.plot(*zip(*points, strict=True), "D", color="0.2", mfc="white", label=label)


def _errors(result: CompareResult, ax: "Axes") -> None:
    flames, rows = [result.flames[name] for name in result.ranking], range(len(result.ranking))
    colours = [_colour(result, name) for name in result.ranking]
    if flames[0].error_near_cycle is not None:
        near = [100 * (flame.error_near_cycle or 0) for flame in flames]
        ax.barh(rows, near, 0.6, color=colours, label="near the cycle")
    overall = [100 * (flame.error_on_records or 0) for flame in flames]
    ax.plot(overall, rows, "D", color="0.2", mfc="white", label="overall")
    marks.name_ticks(ax, "y", result.ranking)
    ax.set(xlabel="rms error of q (%)", ylabel="flame", xlim=(0, None))
    marks.legend(ax)


def _describing(result: CompareResult, part: str, ax: "Axes") -> None:
    frequency, names = (result.arrays[name].values for name in ("frequency", "flame"))
    curves = part_of(result.arrays["describing_function"].values, part)
    for index, (name, curve) in enumerate(zip(names, curves, strict=True)):
        # Flames that agree would hide each other, and colours repeat after ten.
        style = ("-", "--", "-.")[index % 3]
        ax.plot(frequency, curve, style, color=_colour(result, name), label=marks.short(name))
    at = result.operating_frequency
    ax.axvline(at, color=marks.GREY, linestyle=":", linewidth=1, label=f"{at:.4g} Hz")
    finish(ax, part)
    ax.set_xlim(0, frequency[-1])
    marks.legend(ax)
