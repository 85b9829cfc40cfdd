"""One self-contained HTML page for any result, verdict first."""

import base64
import io
from importlib.resources import files

from romflame.report.drawing import Drawing, draw, drawings
from romflame.results import Result, cell_text


def page(result: Result, figures: bool = True) -> str:
    import jinja2

    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["cell"] = cell_text
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    drawn = [(each, _svg(each)) for each in drawings(result).values()] if figures else []
    return template.render(result=result, figures=drawn)


def _svg(drawing: Drawing) -> str:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 3) if drawing.wide else (5.5, 3.6), layout="constrained")
    draw(drawing, figure.add_subplot())
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None})
    return base64.b64encode(file.getvalue()).decode()
