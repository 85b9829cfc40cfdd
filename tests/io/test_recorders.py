"""What recorders and solvers write, each with its own time base: WAV, TDMS, LabVIEW, Fluent."""

import wave

import nptdms
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import wavfile

from romflame import InputError
from romflame.io import Channel, read_dataset, read_signal


@pytest.mark.parametrize("size", [1, 2, 3, 4])
def test_wav_samples_are_fractions_of_full_scale(tmp_path, size):
    full = 2 ** (8 * size - 1)
    samples = [0, 0, 0, full // 2, 0, -full]
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((2, size, 8000, 0, "NONE", ""))
        for sample in samples:
            file.writeframes((sample + 128 * (size == 1)).to_bytes(size, "little", signed=size > 1))
    signal = read_signal(Channel(path=tmp_path / "a.wav", column=1))
    assert (signal.values.tolist(), signal.dt, signal.name) == ([0, 0.5, -1], 1 / 8000, "channel 1")


def test_wav_floats_stay_as_they_are(tmp_path):
    wavfile.write(tmp_path / "a.wav", 1000, np.array([0, 150, -2.5], "float32"))
    assert read_signal(tmp_path / "a.wav").values.tolist() == [0, 150, -2.5]


def test_a_wav_file_whose_recorder_never_closed_it(tmp_path):
    wavfile.write(path := tmp_path / "a.wav", 1000, np.zeros(4))
    path.write_bytes(b"RIFF\0\0\0\0" + path.read_bytes()[8:])
    with pytest.raises(InputError, match="damaged or unfinished"):
        read_signal(path)


def test_each_tdms_channel_has_its_own_time_and_unit(tmp_path):
    fast = {"wf_increment": 1e-4, "wf_start_offset": 2.0, "unit_string": "Pa"}
    slow = {"wf_increment": 5.0, "wf_xunit_string": "ms"}
    with nptdms.TdmsWriter(tmp_path / "a.tdms") as file:
        for values in ([1.0, 2.0], [3.0, 4.0]):
            channels = (("mic", fast), ("T", slow))
            file.write_segment(
                [nptdms.ChannelObject("rig", name, np.array(values), p) for name, p in channels]
            )
    mic, slow = (read_signal(Channel(path=tmp_path / "a.tdms", column=c)) for c in ("mic", "T"))
    assert (mic.values.tolist(), mic.dt, mic.time[0], mic.unit) == ([1, 2, 3, 4], 1e-4, 2, "Pa")
    assert (slow.dt, slow.unit) == (0.005, None)


@pytest.mark.parametrize("name", ["Mic (1)", "p [m/s]", "cDAQ1Mod1/ai0"])
@pytest.mark.parametrize("has_stamps", [False, True])
def test_tdms_names_with_brackets_and_a_channel_of_time(tmp_path, name, has_stamps):
    """Beside a channel of time, a waveform has LabVIEW's default step of 1 s."""
    step = {"wf_increment": 1.0 if has_stamps else 0.25}
    arrays = {name: [5.0, 6.0], "note": ["a", "b"]} | ({"Time": [0, 0.25]} if has_stamps else {})
    with nptdms.TdmsWriter(tmp_path / "a.tdms") as file:
        file.write_segment(
            [
                nptdms.ChannelObject("Run (cold)", key, np.array(x), step)
                for key, x in arrays.items()
            ]
        )
    signal = read_signal(tmp_path / "a.tdms")
    assert (signal.values.tolist(), signal.dt) == ([5, 6], 0.25)


def segment(rows, names="X_Value|p|u", start="0|0", step="0.5|0.5", samples="2|2", clock="0"):
    return (
        f"|\nChannels|2\nSamples|{samples}\nTime|09:00:0{clock}|09:00:0{clock}\n"
        f"Y_Unit_Label|µbar|m/s\nX_Dimension|Time|Time\nX0|{start}\nDelta_X|{step}\n"
        f"***End_of_Header***|\n{names}|Comment\n{rows}"
    )


TOP = "LabVIEW Measurement|\nSeparator|Tab\nDecimal_Separator|.\n***End_of_Header***|\n"
NOTES = "***Start_Special***\nPacket_Notes\n1|2|3\n***End_Special***\n"
FIRST, SECOND = "|1.5|5\n|2.5|6\n", "|3.5|7\n|4.5|8\n"
LVM = {
    "no X column": segment(FIRST + SECOND),
    "one X column": segment("0|1.5|5|lit\n0.5|2.5|6\n1|3.5|7\n1.5|4.5|8\n"),
    "an X column each": segment(
        "0|1.5|0|5\n0.5|2.5|1|6\n1|3.5||\n1.5|4.5||\n", names="X_Value|p|X_Value|u"
    ),
    "segments": segment(FIRST) + NOTES + segment(SECOND, start="1|1"),
    "segments by the clock": segment(FIRST) + segment(SECOND, clock="1"),
    "two rates": segment("|1.5|5\n|2.5|6\n|3.5|\n|4.5|\n", step="0.5|1", samples="4|2"),
}


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize(("separator", "decimal"), ["\t.", "\t,", ",."])
@pytest.mark.parametrize("form", LVM)
def test_labview_files(text_file, form, separator, decimal):
    text = (TOP + LVM[form]).replace(".", decimal).replace("|", separator).replace("\n", "\r\n")
    text = text.replace("Tab", "Comma") if separator == "," else text
    signal = read_signal(Channel(path=text_file(text, "a.lvm", "cp1252"), column="p"))
    assert (signal.values.tolist(), signal.dt, signal.unit) == ([1.5, 2.5, 3.5, 4.5], 0.5, "µbar")


def test_labview_segments_refine_a_rounded_step_and_keep_their_gaps(text_file):
    def read(second):
        keys = {"step": "0.000333|0.000333", "samples": "3000|3000"}
        parts = (segment("|1|2\n" * 3000, start=f"{x}|{x}", **keys) for x in (0, second))
        path = text_file((TOP + "".join(parts)).replace("|", "\t"), "a.lvm")
        return read_signal(Channel(path=path, column="u"))

    assert_allclose(read(1).dt, 1 / 3000, rtol=1e-9)
    with pytest.raises(InputError, match="gap"):
        read(2)


REPORT = '"p-rfile"\n"Time Step" "p etc.."\n("Time Step" "p" "flow-time")\n'
HISTORY = '"Pressure history"\n"Flow Time" "p"\n'


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("repeats_header", [False, True])
@pytest.mark.parametrize(("header", "row"), [(REPORT, "{0} {1} {2}\n"), (HISTORY, "{2} {1}\n")])
def test_a_fluent_restart_replaces_the_overlap(text_file, header, row, repeats_header):
    runs = [
        "".join(row.format(step, run, step / 2) for step in steps)
        for run, steps in enumerate([range(6), range(5, 8), range(3, 7)])
    ]
    signal = read_signal(text_file(header + (header * repeats_header).join(runs), "p.out"))
    assert (signal.values.tolist(), signal.dt) == ([0, 0, 0, 2, 2, 2, 2], 0.5)


@pytest.mark.usefixtures("any_size")
def test_the_half_lines_of_a_killed_fluent_run_are_left_out(text_file):
    text = REPORT + "0 1 0\n1 1 0.5\n2 1.\n" + REPORT + "2 2 1\n3 2 1.5\n4"
    assert read_signal(text_file(text, "p.out")).values.tolist() == [1, 1, 2, 2]


@pytest.mark.usefixtures("any_size")
def test_a_fluent_restart_with_other_columns_is_refused(text_file):
    other = REPORT.replace('"p" "flow-time"', '"flow-time" "p"')
    path = text_file(REPORT + "0 1 0\n1 1 0.5\n" + other + "2 1 7\n3 1.5 8\n", "p.out")
    with pytest.raises(InputError, match=r'row 8: found a restart with .* range = "8:"'):
        read_signal(path)
    assert read_signal(Channel(path=path, range="8:")).values.tolist() == [7, 8]
    assert read_signal(Channel(path=path, range=":5")).values.tolist() == [1, 1]


def test_fluent_stamps_that_are_rounded_into_duplicates_lose_no_row(text_file):
    path = text_file(REPORT + "1 5 1.0\n2 6 1.0\n3 7 1.1\n3 8 1.1\n4 nan 1.1\n", "p.out")
    assert read_dataset(path).array("time step").tolist() == [1, 2, 3, 4]
    with pytest.raises(InputError, match="row 8: found NaN"):
        read_dataset(path).array("p")


@pytest.mark.parametrize("channels", [1, 2])
def test_an_oscilloscope_states_its_step_in_the_header(text_file, channels):
    names, units = "".join(f"CH{i + 1}," for i in range(channels)), "Volt," * channels
    rows = "".join(f"{i}," + f"{i}.5," * channels + "\n" for i in range(3))
    path = text_file(f"X,{names}Start,Increment,\nSequence,{units}0.0,1e-4\n{rows}")
    signal = read_signal(Channel(path=path, column="CH1"))
    assert (signal.values.tolist(), signal.dt, signal.unit) == ([0.5, 1.5, 2.5], 1e-4, "Volt")
