import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from romflame import InputError
from romflame.io import Channel, Dataset, Variable, checked_step, read_signal, read_signals
from romflame.io.result_file import write_store

ROWS = "0,5\n0.5,3\n1,4\n"


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        (ROWS, {}),
        (ROWS, {"dt": 0.5}),
        ("Time,p\n" + ROWS, {}),
        ("# dt: adaptive\nt,p\n" + ROWS, {}),
        ("T,P\n" + ROWS, {}),
        ("Zeit [ms];Druck\n0;5\n500;3\n1000;4\n", {}),
        ("x,p\n" + ROWS, {"time": "x"}),
        ("0,5\n500,3\n1000,4\n", {"units": {"0": "ms"}, "decimal": "."}),
        ("t,T\n" + ROWS, {}),
        ("T,p\n300,5\n301,3\n299,4\n", {"column": "p", "dt": 0.5}),
        ("5\n3\n4\n", {"dt": 0.5}),
        ("# dt = 500 ms\n5\n3\n4\n", {}),
        ("Sample rate [Hz]: 2\np\n5\n3\n4\n", {}),
        ("0 5\n1 3\n2 4\n", {"dt": 0.5}),
        ("9.5 5\n7.5 3\n8.5 4\n", {"column": 1, "dt": 0.5}),
        ("time,p\n0,5\n1,3\n2,4\n", {"dt": 0.5, "time": "none"}),
        ("t,p,note\n0,5,lit\n0.5,3,\n1,4,run 2\n", {}),
        (",time,p\n0,0,5\n1,0.5,3\n2,1,4\n", {}),
        ('"r"\n("Time Step" "p" "flow-time")\n1 5 0\n2 3 0.5\n3 4 1\n', {}),
        ("t,p\n0,10\n0.5,6\n1,8\n", {"scale": 0.5}),
        ("t,p\n1970-01-01 00:00:00,5\n1970-01-01 00:00:00.5,3\n1970-01-01T00:00:01Z,4\n", {}),
    ],
)
def test_the_one_possible_reading_is_taken(text_file, text, keys):
    signal = read_signal(Channel(path=text_file(text), **keys))
    assert (signal.time.tolist(), signal.values.tolist()) == ([0, 0.5, 1], [5, 3, 4])
    assert signal.dt == 0.5


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("t,u,q\n0,1,2\n0.1,2,3\n", {}, "any of 'u', 'q'; choose one with `column`"),
        ("t,u,q\n0,#REF!,2\n0.1,#REF!,3\n0.2,#REF!,3\n", {}, "any of 'u', 'q'"),
        ("0,1,2\n0.1,2,3\n", {"column": 1}, "no time for '1'.* no header"),
        ("5\n3\n4\n", {}, "no time .* give the step as `dt`"),
        ("0 5\n1 3\n2 4\n", {}, "no time"),
        ("9.5 5\n7.5 3\n8.5 4\n", {"dt": 0.5}, "any of '0', '1'"),
        ("t,time,p\n0,0,1\n0.1,1,2\n", {}, "time could be any of 't', 'time'"),
        ("t,p\n" + ROWS, {"column": "t", "time": 0}, "both the signal and its time"),
        ("t [mm],p\n" + ROWS, {}, "found the unit 'mm'"),
        ("# time in ms and the voltage of the microphone\n" + ROWS, {}, "mentions .ms."),
        ("t,p\n" + ROWS, {"dt": 0.25}, "row 3: found the time 0.5 s, expected 0.25 s"),
        ("# dt = 0.5\n5\n3\n4\n", {"dt": 0.25}, "step of 0.5 s .* but dt = 0.25"),
        ("t,p\n" + ROWS + "0.75,1\n", {}, "row 5: time runs backwards"),
        ("t,p\n" + ROWS + "1,4\n1.5,1\n", {}, "row 5: found the time 1 s again: the row before"),
        ("t,p\n" + ROWS + "2,1\n2.5,1\n3,1\n", {}, "row 5: found a gap of 1 s after 1 s"),
        ("t,p\n" + ROWS + "1.5,nan\n", {}, "'p': row 5: found NaN"),
        ("t,p\n0.5,1\n", {}, "expected a series"),
        ("t,p\n" + ROWS, {"component": "x"}, "has no components"),
    ],
)
def test_any_other_is_refused(text_file, text, keys, message):
    path = text_file(text)
    with pytest.raises(InputError, match=message) as refusal:
        read_signal(Channel(path=path, **keys))
    assert str(refusal.value).startswith(str(path))


def test_hdf5_takes_the_nearest_time(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["time"], file["probes/mic"], file["fine/u"] = [0, 2, 4], [1, 2, 3], [1, 2, 3]
        file["time"].attrs["units"], file["probes/mic"].attrs["units"] = "ms", "Pa"
        file["fine"].attrs["dt"] = 1e-5
        file["log"] = [[0, 7], [0.25, 8]]
    mic, fine, log = read_signals(
        Channel(path=tmp_path / "a.h5", **keys)
        for keys in ({"probe": "mic"}, {"column": "u"}, {"column": "log", "time": "log/0"})
    )
    assert (mic.dt, mic.unit, fine.dt, log.dt) == (0.002, "Pa", 1e-5, 0.25)
    assert log.values.tolist() == [7, 8]


def test_a_shared_file_is_read_once(text_file):
    path, calls = text_file("anything"), []

    def read(source):
        calls.append(source)
        return Dataset(path, {"u": [1, 2], "q": [3, 4]})

    channels = [Channel(path=path, column=name, dt=0.1) for name in "uq"]
    assert [s.values[0] for s in read_signals(channels, {".csv": read})] == [1, 3]
    assert len(calls) == 1


def written(time, form):
    return np.array([float(form % instant) for instant in time])


@pytest.mark.parametrize(
    ("dt", "start", "rounding"),
    [
        (1e-4, 3656296132.2255, lambda time: time),
        (1e-6, 3656296132.2255, lambda time: time),
        (1.5e-5, 0, lambda time: written(time, "%.5f")),
        (1.5e-5, 0.97, lambda time: written(time, "%.6g")),
        (1.5e-5, -0.05, lambda time: written(time, "%.5f")),
        (1 / 51200, 0, lambda time: written(time, "%.6f")),
        (1e-5, 20, lambda time: time.astype("float32").astype(float)),
    ],
)
def test_rounded_stamps_are_uniform_but_a_missing_one_is_a_gap(dt, start, rounding):
    time = rounding(start + np.arange(4000) * dt)
    assert checked_step(time) == pytest.approx(dt, rel=1e-5)
    assert checked_step(time, dt) == dt
    for given_step in (None, dt):
        with pytest.raises(InputError, match="sample 2001 "):
            checked_step(np.delete(time, [2000, 2001]), given_step)


@given(st.integers(12, 300), st.data())
def test_one_missing_row_is_found_anywhere(count, data):
    missing = data.draw(st.integers(1, count - 2))
    with pytest.raises(InputError, match=f"sample {missing + 1} .* gap"):
        checked_step(np.delete(np.arange(count) * 1e-3, missing))


def test_stamps_rounded_into_duplicates_need_the_step():
    time = written(0.99 + np.arange(20_000) * 1.25e-6, "%.6g")
    with pytest.raises(InputError, match=r"rounded into duplicates.*`dt`"):
        checked_step(time)
    assert checked_step(time, 1.25e-6) == 1.25e-6
    with pytest.raises(InputError, match="from dt = 1e-06"):
        checked_step(time, 1e-6)


@pytest.mark.parametrize(
    "steps",
    [
        np.random.default_rng(0).uniform(0.3, 1.7, 5000),
        np.random.default_rng(0).lognormal(0, 0.3, 5000),
        1 + 0.5 * np.sin(np.arange(5000) / 100),
        np.minimum(1e-3 * 1.2 ** np.arange(100), 1),
        np.repeat([1, 10, 2], 100),
        np.tile([1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0.05], 30),
    ],
    ids=["random", "skewed", "wandering", "ramp", "switched", "cut at write times"],
)
def test_a_solvers_varying_steps_are_kept(text_file, steps):
    time = np.cumsum(steps) * 1e-5
    signal = read_signal(text_file("".join(f"{instant!r} 1\n" for instant in time.tolist())))
    assert signal.dt is None
    assert_array_equal(signal.time, time)


def test_uniform_time_is_freed_of_its_rounding(text_file):
    time = np.arange(1000) * 1.5e-5
    signal = read_signal(text_file("".join(f"{instant:.5f} 1\n" for instant in time)))
    assert_allclose(signal.time, time, atol=1e-12)


def test_a_result_file_needs_only_the_signals_name(tmp_path):
    variables = {
        "time": Variable(np.array([0, 0.5, 1]), ("time",), "s"),
        "u": Variable(np.array([1.0, 2, 3]), ("time",)),
        "mic": Variable(np.array([4.0, 5, 6]), ("time",), "Pa"),
    }
    write_store(tmp_path / "result.h5", "run", {}, variables)
    signal = read_signal(Channel(path=tmp_path / "result.h5", probe="mic"))
    assert (signal.values.tolist(), signal.dt, signal.unit) == ([4, 5, 6], 0.5, "Pa")


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize("name", ["time [ms]", "time_ms"])
def test_a_range_below_the_header_does_not_turn_milliseconds_into_seconds(tmp_path, name, suffix):
    table, path = pd.DataFrame({name: np.arange(9) / 2, "p": 1.5}), tmp_path / f"a{suffix}"
    (table.to_csv if suffix == ".csv" else table.to_excel)(path, index=False)
    with pytest.raises(InputError, match=r"mentions 'ms'.*`header`"):
        read_signal(Channel(path=path, range="4:"))
    assert read_signal(Channel(path=path, range="4:", header=1)).dt == 5e-4


@pytest.mark.parametrize("suffix", [".h5", ".mat", ".npz"])
def test_an_array_of_text_is_never_taken_for_the_signal(tmp_path, suffix):
    path, arrays = tmp_path / f"a{suffix}", {"t": [0, 0.5], "p": [1.0, 2.0], "notes": [b"a", b"b"]}
    if suffix == ".h5":
        with h5py.File(path, "w") as file:
            file.update(arrays)
    else:
        savemat(path, arrays) if suffix == ".mat" else np.savez(path, **arrays)
    assert read_signal(path).name == "p"
