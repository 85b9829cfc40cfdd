"""The figures of `analyse`."""

from romflame.analysis.recorded import AnalyseResult
from romflame.report.drawing import Drawing
from romflame.report.oscillation import SignalFigures
from romflame.report.timeline import Timeline


def drawings(result: AnalyseResult) -> dict[str, Drawing]:
    return SignalFigures(Timeline(result)).drawings([result.judged])
