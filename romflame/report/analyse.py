from romflame.report.drawing import Drawing


def drawings(result: object) -> dict[str, Drawing]:
    return {}
