"""The figures of `analyse`."""

from romflame.commands.analyse import AnalyseResult
from romflame.page.drawing import Drawing
from romflame.report.oscillation import SignalFigures
from romflame.report.timeline import Timeline


def drawings(result: AnalyseResult) -> dict[str, Drawing]:
    return SignalFigures(Timeline(result)).drawings([result.judged])
