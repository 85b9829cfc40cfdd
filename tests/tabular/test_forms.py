"""Reading each form of table, and resampling it."""

import numpy as np
import pandas as pd
import pytest

from romflame import InputError
from romflame.tabular.bootstrap import estimate_noise, resampled_means, resampled_repeats
from romflame.tabular.columns import open_table
from romflame.tabular.measurements import read_measurements
from romflame.tabular.schema import TableSource
from romflame.tabular.training import train_table


def measurements(data, **keys):
    source = TableSource(**{"data": data, "inputs": "x", "target": "y"} | keys)
    return read_measurements(open_table(data), source, logarithms=True)[0][0]


def forms(curve):
    repeats = curve.repeats.copy()
    repeats[5:, 20:] = np.nan
    rows = pd.DataFrame({"x": np.tile(curve.x, 8), "y": repeats.ravel()})
    shots = {f"shot {k}": values for k, values in enumerate(repeats)}
    halves = rows.assign(day=rows.index < 60).groupby(["day", "x"]).y.agg(["mean", "std", "count"])
    summary = {"target": "mean", "std": "std", "repeats": "count"}
    return repeats, {
        "rows": (rows.sample(frac=1, random_state=0), {}),
        "columns": ({"x": curve.x} | shots, {"columns": list(shots)}),
        "pattern": ({"x": curve.x} | shots, {"columns": "Shot*"}),
        "summary": (rows.groupby("x").y.agg(["mean", "std", "count"]), summary),
        "two summaries": (halves, summary),
    }


@pytest.mark.parametrize("form", ["rows", "columns", "pattern", "summary", "two summaries"])
def test_every_form_gives_the_same_points(curve, form):
    repeats, tables = forms(curve)
    data = measurements(tables[form][0], **tables[form][1])
    np.testing.assert_allclose(data.inputs[:, 0], curve.x)
    np.testing.assert_allclose(data.mean, np.nanmean(repeats, axis=0))
    np.testing.assert_allclose(data.variance, np.nanvar(repeats, axis=0, ddof=1))
    np.testing.assert_array_equal(data.count, [8] * 20 + [5] * 10)
    np.testing.assert_array_equal(data.freedom, data.count - 1)


def test_a_deviation_in_another_unit_is_converted(curve):
    table = {"x": curve.x, "y [mm]": curve.truth(curve.x), "s [um]": 50}
    np.testing.assert_allclose(measurements(table, std="s", repeats=4).variance, 0.05**2)


def test_inputs_over_decades_enter_by_their_logarithm():
    for x, expected in ((np.geomspace(1, 1e4, 20), True), (np.linspace(1, 1e4, 20), False)):
        assert measurements({"x": x, "y": np.arange(20)}).columns[0].logarithmic == expected


def shifts(data, members=2000):
    rng = np.random.default_rng(0)
    return resampled_means(data, estimate_noise(data, None, None, rng), members, rng) - data.mean


def test_a_resampled_mean_has_the_standard_error(curve):
    drawn = shifts(measurements(curve.rows))
    assert drawn.std() == pytest.approx(0.05 / np.sqrt(8), rel=0.1)
    assert abs(np.corrcoef(drawn.T)[0, 1:]).max() < 0.15


@pytest.mark.parametrize("wide", [False, True])
def test_runs_keep_the_covariance_of_their_means(curve, wide):
    repeats = curve.repeats + np.arange(8)[:, None] * 0.03
    if wide:
        shots = {f"shot {k}": values for k, values in enumerate(repeats)}
        data = measurements({"x": curve.x} | shots, columns="shot*", id="columns")
    else:
        table = curve.rows | {"y": repeats.ravel(), "run": np.repeat(list("abcdefgh"), 30)}
        data = measurements(table, id="run")
    np.testing.assert_allclose(np.cov(shifts(data).T), np.cov(repeats.T) / 8, atol=1e-4)


def test_a_runs_values_at_one_point_are_one_repeat(curve):
    data = measurements(curve.rows | {"run": np.repeat([1, 2], 120)}, id="run")
    halves = curve.repeats.reshape(2, 4, 30).mean(axis=1)
    np.testing.assert_array_equal(data.count, 2)
    np.testing.assert_allclose(data.variance, halves.var(axis=0, ddof=1))


def test_the_papers_members_see_one_real_repeat_of_every_point(curve):
    drawn = resampled_repeats(measurements(curve.rows), 400, np.random.default_rng(0))
    matches = drawn[:, None] == curve.repeats
    assert matches.any(axis=1).all()
    np.testing.assert_allclose(matches.mean(axis=(0, 2)), 1 / 8, atol=0.02)
    assert not matches.all(axis=2).any()


def test_with_an_id_they_see_one_whole_run(curve):
    data = measurements(curve.rows | {"run": np.repeat(np.arange(8), 30)}, id="run")
    whole = (resampled_repeats(data, 100, np.random.default_rng(0))[:, None] == curve.repeats).all(
        2
    )
    assert whole.any(axis=1).all()
    assert whole.any(axis=0).all()


def test_from_a_summary_they_see_the_scatter_of_one_repeat(curve):
    data = measurements({"x": curve.x, "y": curve.x, "s": 0.3}, std="s", repeats=20)
    drawn = resampled_repeats(data, 200, np.random.default_rng(0))
    assert (drawn - curve.x).std() == pytest.approx(0.3, rel=0.03)


TEXT = "x,y,s,n,run\n" + "".join(f"{k},{k * k},0.5,3,r{k % 2}\n" for k in range(8))
SUMMARY = {"std": "s", "repeats": "n"}


@pytest.mark.parametrize(
    ("old", "new", "keys", "words"),
    [
        ("2,4,0.5", "2,4,-0.5", SUMMARY, "t.csv: 's': row 4: found -0.5, expected 0 or more"),
        ("2,4,0.5,3", "2,4,0.5,0", SUMMARY, "'n': row 4: found 0, expected a count"),
        ("2,4,0.5,3", "2,4,0.5,", SUMMARY, "'n': row 4: found no value"),
        ("2,4,", ",4,", {}, "'x': row 4: found no value"),
        ("2,4,", "2,four,", {}, "'y': row 4: found 'four'"),
        ("2,4,0.5,3,r0", "2,4,0.5,3,", {"id": "run"}, "'run': row 4: .* the id of a run"),
        ("r1", "r0", {"id": "run"}, "at least 2 runs"),
        ("", "", {"std": "s"}, "train.toml: table: `std` needs `repeats`"),
        ("", "", SUMMARY | {"id": "run"}, "expected one form"),
        ("", "", SUMMARY | {"target": ["y", "n"]}, "`std` for each of 2 targets"),
        ("", "", {"target": "yy"}, "nothing named 'yy'"),
        ("", "", {"target": "X"}, "'x' is named twice"),
        ("", "", {"columns": "*"}, "'x' is named twice"),
        ("", "", {"target": "s"}, "'s' is always 0.5"),
        ("", "", {"range": ":5"}, "5 or more distinct points, found 4"),
        ("", "", {"input": "x"}, "table.input: unknown key"),
        ("", "", {"data": {"x": [1]}}, "either `path` or"),
    ],
)
def test_bad_tables_are_refused_with_the_place(tmp_path, old, new, keys, words):
    (tmp_path / "t.csv").write_text(TEXT.replace(old, new))
    table = {"path": "t.csv", "inputs": "x", "target": "y"} | keys
    with pytest.raises(InputError, match=words):
        train_table({"table": table}, tmp_path / "train.toml")


def test_what_single_precision_cannot_resolve_is_refused(curve):
    with pytest.raises(InputError, match="subtract an offset"):
        measurements({"x": 1.7e9 + curve.x, "y": curve.x})
