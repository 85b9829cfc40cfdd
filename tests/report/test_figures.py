"""What the figures show, read back from their axes."""

import matplotlib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot
from matplotlib.figure import Figure

import romflame
from rigs import SATURATING, burner
from romflame.page.marks import extremes


def drawn(result, name):
    ax = Figure().add_subplot()
    assert result.plot(name, ax) is ax.figure
    return ax


def curve(ax, label):
    """The x and y of the first line whose label starts so."""
    return next(line.get_xydata().T for line in ax.lines if line.get_label().startswith(label))


def test_every_figure_has_labelled_axes_and_few_points(result):
    assert result.drawings()
    for name in result.drawings():
        ax = drawn(result, name)
        assert ax.get_xlabel(), name
        assert ax.get_ylabel(), name
        assert ax.has_data() or ax.texts, name
        assert np.isfinite(ax.axis()).all(), name
        assert sum(len(line.get_xydata()) for line in ax.lines) < 10_000, name


@given(st.integers(1, 30_000), st.integers(0, 99))
def test_thinning_loses_no_peak(length, seed):
    values = np.random.default_rng(seed).normal(size=length)
    values[1::7] = np.nan
    kept = extremes(values, 50)
    assert {0, length - 1, np.nanargmin(values), np.nanargmax(values)} <= set(kept)
    assert len(kept) <= 102
    assert (np.diff(kept) > 0).all()


def test_the_trace_of_a_long_run_bridges_its_gap_with_the_envelope(made):
    result = made("run long")
    assert np.diff(result.time).max() > 15
    start, gap, end = (band.get_paths()[0].vertices for band in drawn(result, "trace").collections)
    assert (gap[:, 0].min(), gap[:, 0].max()) == (start[:, 0].max(), end[:, 0].min())
    settled = gap[gap[:, 0] > 2, 1]
    assert abs(settled) == pytest.approx(result.signals["burner.u"][-2000:].max(), rel=1e-3)


def test_the_spectrum_marks_each_harmonic_at_its_height(made):
    frequencies, heights = curve(drawn(made("analyse"), "spectrum"), "f =")
    assert frequencies[:2] == pytest.approx([120, 240], rel=1e-4)
    assert heights[:2] == pytest.approx([50, 9], rel=0.01)


def test_the_envelope_of_a_ring_down_follows_its_exponential(made):
    ax = drawn(made("analyse decay"), "envelope")
    for time, amplitude in (ax.lines[0].get_xydata()[:10].T, curve(ax, "growth rate")):
        assert amplitude == pytest.approx(np.exp(-4 * time), rel=0.15)


def test_the_operating_point_is_where_the_flame_answers_as_it_did_in_the_run(made):
    result = made("run")
    u, q = result.arrays["harmonics"].values[:2, 0]
    (frequency,), (gain,) = curve(drawn(result, "gain"), f"{result.frequency:.5g} Hz")
    _, (phase,) = curve(drawn(result, "phase"), f"{result.frequency:.5g} Hz")
    assert frequency == result.frequency
    assert gain * np.exp(1j * phase) == pytest.approx(q / u, rel=0.02)
    assert phase == pytest.approx(-2 * np.pi * frequency * 0.003 - np.arctan(frequency / 200), 0.01)


def test_what_lies_beyond_the_flame_model_is_shaded(made):
    result = made("run missed")
    (beyond,) = drawn(result, "spectrum").patches
    assert beyond.get_x() == 400
    below, above = drawn(result, "envelope").patches
    assert (below.get_y() + below.get_height(), above.get_y()) == pytest.approx((0.02, 0.3))


def test_the_combustor_is_to_scale_or_says_that_it_is_not(made):
    ax = drawn(made("run stable"), "combustor")
    assert ax.get_aspect() == 1
    assert ax.lines[0].get_xydata().tolist() == [[0, 0.05], [0.3, 0.05], [0.3, 0.05], [1, 0.05]]
    assert {text.get_text() for text in ax.texts} == {"plenum", "chamber", "burner", "p"}
    assert drawn(made("run no flame"), "combustor").get_aspect() == 10
    assert "stretched 10 times" in made("run no flame").drawings()["combustor"].caption
    assert "combustor" not in made("run 12 flames").drawings()


def test_a_response_is_drawn_in_order_of_frequency_with_its_phase_unwrapped():
    shuffled = np.random.default_rng(0).permutation(np.arange(10, 500, 10))
    result = romflame.response({"type": "n_tau", "n": 1.0, "tau": 0.005}, shuffled, 0.05)
    frequency, phase = curve(drawn(result, "phase"), "amplitude 0.05")
    assert frequency.tolist() == sorted(shuffled)
    assert phase == pytest.approx(-2 * np.pi * frequency * 0.005)


def test_an_ensemble_has_bands_as_wide_as_its_members_differ(made):
    band = drawn(made("response ensemble"), "gain").collections[0].get_paths()[0].vertices
    members = abs(made("response ensemble").arrays["members"].values[:, 0, 0])
    at_first = band[band[:, 0] == 10, 1]
    assert (at_first.min(), at_first.max()) == pytest.approx((min(members), max(members)), 0.01)


def test_the_modes_of_a_pair_are_told_apart(made):
    labels = drawn(made("modes 12 flames"), "shapes").get_legend().get_texts()
    assert len({text.get_text() for text in labels}) == 4


def test_the_periods_of_a_cycle_are_those_of_the_run():
    stepped, balanced = (
        drawn(solve(burner(SATURATING)), "periods") for solve in (romflame.run, romflame.cycles)
    )
    for name in ("burner.u", "burner.q"):
        assert curve(balanced, name)[1].max() == pytest.approx(curve(stepped, name)[1].max(), 0.02)


def test_a_bifurcation_diagram_has_both_branches_which_meet_at_the_fold(made):
    result = made("sweep cycles")
    ax = drawn(result, "amplitude")
    for label, figure in (("stable cycle", "amplitude"), ("unstable cycle", "threshold")):
        having = [point for point in result.points if getattr(point, figure)]
        expected = [[p.values["acoustics.damping"], getattr(p, figure)] for p in having]
        assert expected
        assert all(pair in curve(ax, label).T.tolist() for pair in expected)
        assert curve(ax, "fold").T.tolist()[0] in curve(ax, label).T.tolist()
    assert curve(ax, "Hopf point").T.tolist()[0] in curve(ax, "unstable cycle").T.tolist()


def test_up_and_down_are_each_drawn_at_their_own_values(made):
    result = made("sweep hysteresis")
    ax = drawn(result, "amplitude")
    for way in ("up", "down"):
        points = (point for point in result.points if point.direction == way)
        expected = sorted([p.values["acoustics.damping"], p.amplitude or 0] for p in points)
        assert curve(ax, way).T.tolist() == expected


def test_a_map_puts_unsorted_values_in_their_places(made):
    result = made("sweep map")
    cells = drawn(result, "growth_rate_map").collections[0].get_array().filled(np.nan)
    taus, lengths = map(sorted, result.axes.values())
    for point in result.points:
        tau, length = point.values.values()
        expected = pytest.approx(np.nan if point.error else point.growth_rate, nan_ok=True)
        assert cells[lengths.index(length), taus.index(tau)] == expected


def test_the_stability_boundary_lies_where_the_growth_rate_is_zero(made):
    ax = drawn(made("sweep 100,000"), "map")
    assert ax.collections[1].get_paths()[0].vertices.sum(axis=1) == pytest.approx(1)
    assert curve(ax, "outside").sum(axis=0).min() >= 1.7 - 1e-9


def test_points_without_an_amplitude_are_marked_and_not_drawn_as_one(made):
    ax = drawn(made("sweep failing"), "amplitude")
    assert curve(ax, "failed")[0].tolist() == [-0.1]
    assert curve(ax, "keeps growing")[0].tolist() == [0.2, 0.3]
    assert np.nanmax(ax.lines[0].get_ydata()) == 0


def test_further_keys_stay_at_their_first_value_and_the_caption_says_so(made):
    result = made("sweep three keys")
    assert all("run.seed = 0" in drawing.caption for drawing in result.drawings().values())
    amplitudes = curve(drawn(result, "amplitude"), "outlet.reflection = open")[1]
    assert amplitudes.tolist() == [0, result.points[2].amplitude]


def test_each_group_has_a_histogram_of_its_own(made):
    result = made("uncertainty")
    steps = [patch.get_data() for patch in drawn(result, "frequency").patches]
    counts = [(each.values - each.baseline).sum() for each in steps]
    assert counts == [len(group.samples) for group in result.groups] == [3, 1, 1]


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize(("suffix", "start"), [("pdf", b"%PDF"), ("svg", b"<?xml")])
def test_a_figure_takes_the_users_style_and_saves(made, tmp_path, suffix, start):
    style = {"axes.prop_cycle": matplotlib.cycler(color=["teal"]), "axes.labelsize": 17}
    with matplotlib.rc_context(style):
        ax = drawn(made("run"), "spectrum")
        assert matplotlib.colors.same_color(ax.lines[0].get_color(), "teal")
        assert ax.xaxis.label.get_size() == 17
    ax.figure.savefig(tmp_path / f"spectrum.{suffix}")
    assert (tmp_path / f"spectrum.{suffix}").read_bytes().startswith(start)
    assert all(label.get_parse_math() for label in ax.get_yticklabels())  # powers of ten
    for name in ("amplitude", "gain"):  # a flame's name here is not valid as mathematics
        drawn(made("compare"), name).figure.savefig(tmp_path / f"{name}.{suffix}")


def test_plot_draws_all_figures_or_names_those_it_has(made):
    result = made("modes")
    figure = result.plot()
    pyplot.close(figure)
    assert [len(ax.get_subplotspec().colspan) for ax in figure.axes] == [2, 1, 1, 2]
    assert drawn(result, None).get_ylabel() == "growth rate (1/s)"
    with pytest.raises(romflame.InputError, match="did you mean 'pressure'"):
        result.plot("presure")
