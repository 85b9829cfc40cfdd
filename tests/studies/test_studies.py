"""`compare`, `sweep`, `uncertainty`, and the parallel that they share."""

import json

import numpy as np
import pytest
from scipy.optimize import brentq

import romflame
from rigs import SATURATING, SUBCRITICAL, burner
from romflame.commands.sweep import command as sweep_command
from romflame.studies import parallel
from romflame.timedomain.levelling import SETTLED

LENGTHS = {"elements.plenum.length": np.linspace(0.2, 0.5, 8)}


def figures(result):
    return [point.model_dump() for point in result.points]


def test_a_second_harmonic_feeds_back_and_compare_says_so(tmp_path):
    """Between open ends the second mode lies near twice the first, and answers q's harmonic."""

    def bent(history):
        delayed = history[:, 16:25] @ np.hanning(9) / 4
        return 0.25 * np.tanh(delayed / 0.1 + 0.7)

    flame = romflame.HistoryFlame(bent, 2.5e-4, 25, batched=True)
    grid = np.arange(20, 1900, 20), np.linspace(0.02, 1.5, 25)
    romflame.response(flame, *grid).save(tmp_path, report=False)
    case = burner(flame, -0.97, -0.97, (0.25, 0.75), ratio=1.6)
    case["flames"] |= {
        "table": {"type": "fdf", "path": tmp_path / "response.csv", "harmonics": 1},
        "lost": {"type": "fir"},
    }
    result = romflame.compare(case)
    true, table = result.flames["model"], result.flames["table"]
    assert true.state == table.state == "limit_cycle"
    assert (table.gain, table.phase) == pytest.approx((true.gain, true.phase), abs=0.01)
    assert abs(true.amplitude / table.amplitude - 1) > 0.1
    assert true.amplitude_without_feedback == pytest.approx(table.amplitude, rel=0.02)
    assert table.harmonics["q"][1] < 0.01 * true.harmonics["q"][1]
    assert [text[:6] for text in result.explanations] == ["model:"]
    assert "harmonic 2 most" in result.explanations[0]
    assert "flames.lost" in result.flames["lost"].error
    assert not result.failures


def test_a_reference_makes_a_case_a_regression_test(tmp_path):
    case = burner(SATURATING)
    truth = romflame.run(case)
    stated = {"frequency": truth.frequency * 1.01, "amplitude": truth.amplitude * 0.95}
    assert not romflame.run(case | {"reference": stated}).failures
    missed = romflame.run(case | {"reference": stated | {"tolerance": {"amplitude": 0.02}}})
    assert [check.quantity for check in missed.reference if not check.passed] == ["amplitude of u"]
    assert "5.26%" in missed.failures[0]

    volts = truth.signals["p"] / 2000
    np.savetxt(
        tmp_path / "mic.csv",
        np.c_[truth.time, volts],
        header="time,volts",
        delimiter=",",
        comments="",
    )
    record = {"path": tmp_path / "mic.csv", "start": 0.75, "scale": 2000}
    recorded = case | {"reference": {"probe": "p", "record": record}}
    assert len(romflame.run(recorded).reference) == 5
    assert not romflame.run(recorded).failures
    recorded["flames"] = case["flames"] | {"weak": SATURATING | {"saturation": 0.1}}
    assert {text.partition(":")[0] for text in romflame.compare(recorded).failures} == {"weak"}
    assert not romflame.analyse(
        record.pop("path"), against=truth, against_probe="p", **record
    ).failures
    assert romflame.analyse(tmp_path / "mic.csv", against=truth, against_probe="p").failures


def test_a_map_holds_what_each_point_gives_alone():
    vary = {"flames.model.tau": [0.001, 0.003], "elements.plenum.length": [0.2, -1, 0.4]}
    result = romflame.sweep(burner(SATURATING), vary, "modes")
    alone = romflame.modes(burner(SATURATING), overrides=dict(zip(vary, (0.003, 0.4), strict=True)))
    assert result.arrays["growth_rate"].values[1, 2] == alone.least_stable.growth_rate
    assert list(result.arrays["state"].values[:, 1]) == ["failed"] * 2
    assert "found -1" in result.points[1].error
    assert "2 of 6 points failed" in result.warnings[0]


@pytest.mark.parametrize(
    ("vary", "keys", "words"),
    [
        ({"elements.plenum.lenght": [1, 2]}, {}, "lenght: unknown key"),
        ({"run.seed": range(400), "run.kick": range(400)}, {}, "found 160,000"),
        (LENGTHS, {"over": "mode"}, "did you mean 'modes'"),
        (LENGTHS, {"over": "modes", "options": {"max_frequncy": 1}}, "max_frequency"),
        (LENGTHS, {"over": "modes", "hysteresis": True}, "hysteresis"),
        (LENGTHS, {"workers": 0}, "workers"),
    ],
)
def test_a_sweep_that_cannot_work_is_refused_at_once(vary, keys, words):
    with pytest.raises(romflame.InputError, match=words):
        romflame.sweep(burner(SATURATING), vary, **keys)


def test_up_and_down_sweeps_show_the_hysteresis_that_cycles_predicts():
    case, vary = burner(SUBCRITICAL), {"acoustics.damping": np.linspace(-14, 10, 7)}
    branches = romflame.sweep(
        case, vary, "cycles", options={"max_frequency": 300, "max_amplitude": 1.1}
    ).points
    up, down = romflame.sweep(case, vary, hysteresis=True).arrays["amplitude"].values
    assert {point.state for point in branches} == {"limit_cycle", "bistable", "stable"}
    for point, rising, falling in zip(branches, up, down, strict=True):
        assert rising == pytest.approx(point.amplitude or np.nan, rel=0.01, nan_ok=True)
        assert np.isnan(falling) == (point.state != "limit_cycle")
        assert bool(point.threshold) == (point.state == "bistable")


def test_a_killed_sweep_goes_on_where_it_stopped(tmp_path, monkeypatch):
    def kill(done, total):
        if done == 5:
            raise KeyboardInterrupt

    case, checkpoint = burner(SATURATING), tmp_path / "points"
    whole = romflame.sweep(case, LENGTHS)
    with pytest.raises(KeyboardInterrupt):
        romflame.sweep(case, LENGTHS, checkpoint=checkpoint, progress=kill)
    checkpoint.write_text(checkpoint.read_text()[:-20])  # the last line is cut short
    ran, brief = [], sweep_command.JOBS["run"]
    monkeypatch.setitem(
        sweep_command.JOBS, "run", lambda combustor: ran.append(1) or brief(combustor)
    )
    assert figures(romflame.sweep(case, LENGTHS, checkpoint=checkpoint, workers=1)) == figures(
        whole
    )
    assert len(ran) == 4
    romflame.sweep(
        case, LENGTHS, overrides={"inlet.reflection": 0.9}, checkpoint=checkpoint, workers=1
    )
    assert len(ran) == 12


def test_results_do_not_depend_on_the_number_of_workers(monkeypatch):
    case = burner(
        romflame.HistoryFlame(lambda u: 0.2 * np.tanh(u[20:].mean() / 0.1), 1e-4, 41, band=600)
    )
    options = {"over": "modes"}
    alone = romflame.sweep(case, LENGTHS, workers=1, **options)
    monkeypatch.setattr(parallel, "_WORTH_STARTING", 0)
    assert figures(romflame.sweep(case, LENGTHS, workers=2, **options)) == figures(alone)


def test_a_worker_that_dies_fails_its_own_points_only(monkeypatch):
    import os

    monkeypatch.setattr(parallel, "_WORTH_STARTING", 0)
    monkeypatch.setattr(parallel, "_BATCH_SECONDS", 0)
    here = os.getpid()
    jobs = [
        (str(i), lambda i=i: os._exit(1) if i == 3 and os.getpid() != here else {"i": i})
        for i in range(30)
    ]
    with parallel.Workers(2) as workers:
        outcomes = dict(workers.run(jobs, len(jobs)))
    assert "worker failed" in outcomes.pop("3")["error"]
    assert outcomes == {key: {"i": int(key)} for key, _ in jobs if key != "3"}


def test_a_dask_cluster_needs_no_shared_disk(tmp_path, monkeypatch):
    from distributed import LocalCluster

    taps = tmp_path / "taps.csv"
    np.savetxt(taps, np.r_[np.zeros(8), np.hanning(9) / 4])
    case = burner({"type": "fir", "path": taps, "dt": 2.5e-4})
    alone = romflame.sweep(case, LENGTHS, workers=1)
    settings = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with LocalCluster(n_workers=1, threads_per_worker=2, **settings) as cluster:
        # The file is gone once the jobs are made, as it would be on another machine.
        run = parallel.Workers.run
        monkeypatch.setattr(
            parallel.Workers,
            "run",
            lambda self, jobs, total: run(self, [[*jobs], taps.unlink()][0], total),
        )
        remote = romflame.sweep(case, LENGTHS, scheduler=cluster.scheduler_address)
    assert figures(remote) == figures(alone)


def test_members_that_behave_differently_are_never_averaged():
    levels = [0.18, 0.2, 0.22]
    members = [SATURATING | {"saturation": level} for level in levels]
    members += [SATURATING | {"n": 0.1}, SATURATING | {"tau": 0.0012, "cutoff": 400, "n": 0.6}]
    result = romflame.uncertainty(burner({"type": "ensemble", "members": members}))
    runs = [romflame.run(burner(member)) for member in members]
    assert [run.state for run in runs] == ["limit_cycle"] * 3 + ["stable", "limit_cycle"]
    assert sorted(group.samples for group in result.groups) == [(0, 1, 2), (3,), (4,)]
    assert result.probability_unstable == 0.8
    assert (result.probability.lower, result.probability.upper) == pytest.approx(
        (0.3755, 0.9638), abs=1e-3
    )
    amplitudes = [sample["amplitude"] for sample in result.samples[:3]]
    assert amplitudes == pytest.approx([run.amplitude for run in runs[:3]], rel=SETTLED)
    half = 4.3027 * np.std(amplitudes, ddof=1) * (4 / 3) ** 0.5
    assert result.amplitude.mean == pytest.approx(np.mean(amplitudes))
    assert result.amplitude.upper == pytest.approx(np.mean(amplitudes) + half, rel=1e-4)
    assert json.dumps(result.to_dict(), allow_nan=False)


def test_an_uncertain_value_gives_the_probability_beyond_its_threshold():
    case = burner(SATURATING | {"saturation": None})

    def growth(reflection):
        return romflame.modes(
            case, overrides={"inlet.reflection": reflection}
        ).least_stable.growth_rate

    threshold = brentq(growth, 0.5, 1)
    normal = {"key": "inlet.reflection", "mean": threshold + 0.02, "std": 0.02}
    result = romflame.uncertainty(case | {"uncertain": [normal]}, samples=32, workers=1)
    assert result.probability_unstable == pytest.approx(0.8413, abs=1 / 32)
    assert result.growth_rate.mean == pytest.approx(growth(threshold + 0.02), abs=0.1)
    assert result.amplitude is None


def test_a_sweep_of_an_ensemble_has_bands():
    members = [SATURATING | {"saturation": level} for level in (0.18, 0.2, 0.22)]
    case = burner({"type": "ensemble", "members": members})
    point = romflame.sweep(case, {"inlet.reflection": [0.93, 0.95]}, "uncertainty").points[1]
    assert point.spreads["amplitude"] == romflame.uncertainty(case).amplitude


def test_uncertainty_needs_something_uncertain():
    with pytest.raises(romflame.InputError, match="nothing is uncertain"):
        romflame.uncertainty(burner(SATURATING))
    with pytest.raises(romflame.InputError, match="reflektion"):
        romflame.uncertainty(
            burner(SATURATING, uncertain=[{"key": "inlet.reflektion", "low": 0, "high": 1}])
        )


def test_two_modes_that_share_their_frequencies_are_two_groups():
    case = burner(SATURATING | {"cutoff": 150, "saturation": None}, lengths=(0.3, 0.05), ratio=4)
    case["uncertain"] = [{"key": "elements.plenum.length", "low": 0.3, "high": 2.2}]
    result = romflame.uncertainty(case, samples=64, workers=1)
    growing = [group for group in result.groups if group.state == "growing"]
    for group in growing:
        samples = [result.samples[i] for i in group.samples]
        waves = [s["frequency"] * s["elements.plenum.length"] / 347 for s in samples]
        assert np.ptp(waves) < 0.25
    assert len(growing) > 1


@pytest.mark.parametrize(
    ("key", "keys", "words"),
    [
        ("inlet.reflection", {"over": "uncertainty"}, "overrule the sweep"),
        ("flames.spare.n", {}, "not in use"),
        ("outlet.reflection", {"over": "uncertainty", "options": {"samples": -3}}, "samples"),
    ],
)
def test_a_key_that_would_have_no_effect_is_refused(key, keys, words):
    case = burner(SATURATING, uncertain=[{"key": "inlet.reflection", "low": 0.9, "high": 1}])
    case["flames"]["spare"] = SATURATING
    with pytest.raises(romflame.InputError, match=words):
        romflame.sweep(case, {key: [0.5, 0.6]}, **keys)


def test_a_mode_beyond_the_window_makes_its_point_unstable():
    options = {"max_growth": 5}
    result = romflame.sweep(
        burner(SATURATING), {"inlet.reflection": [0.95]}, "modes", options=options
    )
    assert result.points[0].state == "growing"


def test_a_sample_that_oscillates_outside_its_band_counts_by_the_modes_inside():
    taps = list(np.r_[np.zeros(12), np.hanning(9) / 4])
    members = [{"type": "fir", "dt": 2.5e-4, "taps": taps, "band": band} for band in (100, 2000)]
    result = romflame.uncertainty(burner({"type": "ensemble", "members": members}))
    assert [sample["outside_band"] for sample in result.samples] == [True, False]
    assert result.probability_unstable == 0.5
    assert "1 of 2 samples oscillate outside" in result.failures[0]
