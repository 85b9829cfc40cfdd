import h5py
import numpy as np
import pytest
import scipy.io

import romflame
from records import BAND, DELAY, DT, delayed, forcing, linear_fit, transfer_error
from romflame import InputError
from romflame.learning.excitation import forcing_band

U = forcing()


def write(path, **columns):
    table = np.column_stack(list(columns.values()))
    np.savetxt(path, table, "%.12g", ",", header=",".join(columns), comments="")
    return path


def test_two_files_are_aligned_by_time_and_not_by_row(tmp_path):
    fine, coarse = 2.0 + np.arange(12_000) * 5e-5, 2.0137 + np.arange(4000) * 1.3e-4
    u = write(tmp_path / "u.csv", time=fine, velocity=U(fine))
    q = write(tmp_path / "q.csv", t=coarse, other=0 * coarse, heat=0.8 * U(coarse - DELAY))
    result = linear_fit({"u": {"path": u}, "q": {"path": q, "column": "heat"}})
    assert transfer_error(result.flame) < 0.01
    assert any("only the overlap" in text for text in result.warnings)
    assert result.provenance.files.keys() == {str(u), str(q)}


def test_raw_signals_with_a_solvers_varying_steps_and_a_transient(tmp_path):
    time = 10 + np.cumsum(1e-4 * (1 + 0.5 * np.sin(np.arange(8000) / 50)))
    start_up = 500 * np.exp(-(time - 10) / 0.005)
    heat = 300 * (1 + 0.8 * U(time - DELAY)) + start_up
    path = write(tmp_path / "cfd.csv", time=time, u=-12 * (1 + U(time)), q=heat)
    result = linear_fit({"path": path, "skip": 0.06})
    assert transfer_error(result.flame) < 0.01
    assert (result.records[0].mean_u, result.records[0].mean_q) == pytest.approx((-12, 300), 0.01)
    assert result.records[0].duration == pytest.approx(time[-1] - time[0] - 0.06, abs=1e-3)


def test_a_strongly_forced_record_takes_its_means_from_one_that_agrees():
    time = np.arange(6000) * DT

    def record(seed, amplitude, mean):
        u = forcing(seed)
        # The slowest forcing does not average out over the training part.
        drift = 0.1 * np.sin(2 * np.pi * time / time[-1] / 0.37)
        u, q = (1 + amplitude * (u(time - lag) + drift) for lag in (0, DELAY))
        return {"u": mean * u, "q": 300 * q, "dt": DT}

    records = [record(1, 0.02, 10), record(2, 1, 10), record(3, 1, 12)]
    assert abs(records[1]["u"][:3360].mean() - 10) > 0.1
    means = [each.mean_u for each in linear_fit(*records).records]
    assert means[:2] == pytest.approx([10, 10], abs=0.01)
    assert means[2] == pytest.approx(records[2]["u"][:3360].mean())


def test_hdf5_matlab_and_openfoam_records_at_three_rates_train_one_model(tmp_path):
    first, second, third = (delayed(i, 0.4, dt) for i, dt in enumerate((2e-5, 1e-4, 1.7e-4)))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({"run/u": first["u"], "run/q": first["q"]})
        file.attrs["dt"] = 2e-5
    data = {"InputData": second["u"], "OutputData": second["q"], "Ts": 1e-4}
    scipy.io.savemat(tmp_path / "b.mat", {"data": data})
    time = np.arange(len(third["u"])) * 1.7e-4
    rows = [f"{t:.6f} (0 0 0) (0 {2 + 2 * u:.8f} 0)" for t, u in zip(time, third["u"], strict=True)]
    header = ["# Probe 0 (0 0 0)", "# Probe 1 (0 1 0)", "# Probe 0 1", "# Time"]
    (tmp_path / "U").write_text("\n".join([*header, *rows, ""]))
    heat = write(tmp_path / "heat.csv", time=time, Qdot=50 + 50 * third["q"])
    result = linear_fit(
        {"path": tmp_path / "a.h5"},
        {"path": tmp_path / "b.mat", "u": "InputData", "q": "OutputData"},
        {"u": {"path": tmp_path / "U", "probe": 1, "component": "y"}, "q": {"path": heat}},
    )
    assert all(record.loss < 1e-5 for record in result.records)
    assert transfer_error(result.flame) < 0.01


def test_q_keeps_its_harmonics():
    record = delayed(law=lambda u: u + 3 * u**3, dt=2e-5)
    result = linear_fit(record)
    assert result.dt > 1e-4
    assert result.records[0].rms_q == pytest.approx(record["q"].std(), rel=1e-3)


def test_a_coarse_record_gives_a_model_whose_nyquist_frequency_is_well_above_the_band():
    result = linear_fit(delayed(duration=2, dt=9e-4))
    assert 0.5 / result.dt >= 3 * result.band
    assert transfer_error(result.flame) < 0.01


@pytest.mark.parametrize(
    "disturbance",
    [
        lambda t: 0 * t,
        lambda t: 0.03 * np.random.default_rng(0).normal(size=len(t)),
        lambda t: 0.05 * np.sin(2 * np.pi * 3000 * t),
        lambda t: 0.6 * np.sin(2 * np.pi * 90 * t),
    ],
    ids=["clean", "sensor noise", "stray tone", "self-excited tone"],
)
def test_the_band_is_found(disturbance):
    time = np.arange(8000) * DT
    assert forcing_band(U(time) + disturbance(time), DT) == pytest.approx(BAND, rel=0.05)


@pytest.mark.parametrize("delay", [0.002, 0.02])
def test_the_history_is_found(delay):
    time = np.arange(15_000) * DT
    noise = 0.02 * np.random.default_rng(0).normal(size=len(time))
    result = linear_fit({"u": U(time), "q": U(time - delay) + noise, "dt": DT}, history=None)
    assert delay < result.history < 1.5 * delay + 4 / BAND
    assert result.r2["test"] > 0.98


@pytest.mark.parametrize("seed", range(4))
def test_the_distortion_of_a_strongly_forced_flame_does_not_lengthen_the_history(seed):
    flame = romflame.load_flame({"type": "g_equation"})
    records = romflame.force(flame, amplitude=[0.1, 0.6, 1.3], band=700, duration=0.3, seed=seed)
    assert 0.007 < linear_fit(records, history=None).history < 0.015


def test_a_history_that_cuts_the_response_short_is_said_in_the_model():
    result = linear_fit(delayed(), history=0.002)
    assert any("shorter than the flame's response" in text for text in result.flame.traits.warnings)
    assert result.describing.gain_outside_band < 3.3 * result.describing.gain_inside_band


def broken(rows):
    time = np.arange(3000) * DT
    table = np.column_stack([time, U(time), U(time - DELAY)])
    return rows(table)


def replaced(table, index, value):
    table[index] = value
    return table


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda table: replaced(table, (99, 2), np.nan), "row 101.*NaN"),
        (lambda table: np.delete(table, slice(500, 520), 0), "row 502.*gap"),
        (lambda table: replaced(table, (700, 0), 0.01), "row 702.*backwards"),
        (lambda table: replaced(table, (..., 0), table[:, 0].round(3)), "rounded into duplicates"),
        (lambda table: replaced(table, (..., 2), 1.5), "'q' is constant.*sample 1 "),
        (lambda table: replaced(table, (slice(2000), 1), 0), "constant over.*`skip`"),
        (lambda table: table[:60], "samples.*more than the history"),
    ],
)
def test_a_faulty_record_is_refused_with_its_file_and_place(tmp_path, change, words):
    time, u, q = broken(change).T
    path = write(tmp_path / "faulty.csv", time=time, u=u, q=q)
    with pytest.raises(InputError, match=f"records.1.*faulty.csv.*{words}"):
        linear_fit(delayed(1, 0.3), {"path": path})


def test_a_lone_record_that_is_too_short_to_split_is_refused():
    with pytest.raises(InputError, match=r"records\.0.*at least.*set = "):
        linear_fit(delayed(duration=0.04))


RECORD = delayed(duration=0.3)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"u": 5 + RECORD["u"], "normalised": True}, "normalised = false"),
        ({"normalised": False}, "normalised = true"),
        ({"u": 5 + RECORD["u"]}, "q has a mean"),
        ({"u": 5 + RECORD["u"], "q": 2 + RECORD["q"], "mean_q": 2000.0}, "near mean_q"),
        ({"q": np.append(RECORD["q"], np.inf)}, "q: sample 3001"),
        ({"dt": None}, "`dt`"),
        ({"skip": 1000}, "in seconds"),
        ({"u": "velocity"}, "`path`"),
        ({"time": np.arange(5.0)}, "time: expected a series"),
        ({"skp": 1}, "skp: unknown key"),
        ({"set": "test"}, "no window is in the train set"),
    ],
)
def test_keys_that_do_not_fit_the_signals_are_refused(keys, words):
    with pytest.raises(InputError, match=words):
        linear_fit(RECORD | keys)


def test_fluctuations_with_a_unit_are_not_taken_as_normalised(tmp_path):
    path = write(tmp_path / "rig.csv", **{"u [m/s]": RECORD["u"], "q": RECORD["q"]})
    with pytest.raises(InputError, match="is in m/s"):
        linear_fit({"path": path, "dt": DT})


def test_sines_cannot_show_the_history():
    u = 0.2 * np.sin(2 * np.pi * 100 * np.arange(5000) * DT)
    with pytest.raises(InputError, match=r"model\.history: give"):
        linear_fit({"u": u, "q": -u, "dt": DT}, history=None)


def test_the_brs_iddata_gives_the_measured_gain(public_data):
    path = public_data / "brs" / "les_30kW.mat"
    result = linear_fit(
        {"path": path, "u": "InputData", "q": "OutputData", "skip": 0.025}, history=0.0125
    )
    assert result.leakage.passed
    assert romflame.response(result.flame, 100, 0.1).points[0].gain == pytest.approx(1.8, rel=0.1)
