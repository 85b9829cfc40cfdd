"""What the figures of graphs, rings and ramps show."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import romflame
from acoustics.solving import branch, cans, junction
from acoustics.test_graphs import diluted
from rigs import SATURATING, burner, duct
from romflame.report.ramps import ramp_drawings
from romflame.report.ring import pattern_drawings


def drawn(drawing):
    ax = Figure().add_subplot()
    drawing.draw(ax)
    return ax


def test_each_branch_has_a_row_that_starts_below_its_junction(tmp_path):
    case = diluted()
    case["branches"] += [
        branch("stub", "tee", duct(0.1), reflection="closed"),
        branch("tap", "holes", duct(0.2), junction("tee"), duct(0.3), reflection="closed"),
    ]
    result = romflame.modes(case, max_frequency=400)
    ax = drawn(result.drawings()["combustor"])
    assert [label.get_text() for label in ax.get_yticklabels()] == ["main", "bypass", "stub", "tap"]
    corners = [np.vstack([path.vertices for path in row.get_paths()]) for row in ax.collections]
    spans = [(each[:, 0].min(), each[:, 0].max(), each[:, 1].max()) for each in corners]
    expected = [(0, 1.05, 0.22), (0.3, 0.55, -0.912), (0.75, 0.85, -1.78), (0.55, 1.05, -2.78)]
    assert np.array(spans) == pytest.approx(np.array(expected))
    assert {"dome", "holes", "tee", "burner", "casing"} <= {text.get_text() for text in ax.texts}
    shapes = drawn(result.drawings()["pressure"]).lines
    assert all((np.diff(line.get_xdata()) >= -1e-12).all() for line in shapes)
    result.save(tmp_path)
    assert "a row for each branch" in (tmp_path / "modes.html").read_text("utf-8")


@pytest.mark.parametrize("flame", [True, False])
def test_the_least_stable_mode_is_drawn_around_the_ring(flame):
    case = cans(5)
    if not flame:
        del case["elements"][1]
    result = romflame.modes(case, max_frequency=200)
    drawings, order = result.drawings(), abs(result.least_stable.order)
    assert "One of the ring's 5 sectors" in drawings["combustor"].caption
    now, later = (line.get_ydata() for line in drawn(drawings["pattern"]).lines)
    assert now + 1j * later == pytest.approx(np.exp(2j * np.pi * order * np.arange(5) / 5))


def test_each_burner_is_a_disc_of_its_amplitude():
    case = cans(3, run={"max_frequency": 400})
    pattern = romflame.run(case, overrides={"flames.model.n@1": 1.3}).pattern
    discs = drawn(pattern_drawings(pattern)["ring"]).collections[0].get_paths()
    widths = np.array([np.ptp(disc.vertices[:, 0]) for disc in discs])
    assert widths / widths[0] == pytest.approx(np.divide(pattern.amplitudes, pattern.amplitudes[0]))


def test_a_ramp_is_drawn_with_its_linear_limit_and_its_onset():
    ramps = [{"quantity": "strength", "from": 0.5, "stop": 2.0}]
    result = romflame.run(burner(SATURATING, run={"max_frequency": 400, "ramps": ramps}))
    _, limit, onset = drawn(ramp_drawings(result)["ramp"]).lines
    assert limit.get_xdata()[0] == result.onset.values[0] < onset.get_xdata()[0]
    assert not drawn(result.drawings()["envelope"]).get_legend()
