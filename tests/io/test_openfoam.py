import pytest
from numpy.testing import assert_allclose

from romflame import InputError
from romflame.io import Channel, read_dataset, read_signal

HEADERS = {
    "two lines": "# Probe 0 (0 0 0)\n# Probe 1 (1 0 0)\n#  Probe  0  1\n#  Time\n",
    "one line": "# Probe 0 (0 0 0)\n# Probe 1 (1 0 0)\n# Time  0  1\n",
    "coordinates": "#  x  0  1\n#  y  0  0\n#  z  0  0\n#  Time\n",
}
HEADER = HEADERS["two lines"]


def vectors(times, value):
    return "".join(f"  {time}  (0 0 0)  ({time} {value} 0)\n" for time in times)


@pytest.mark.parametrize("header", HEADERS.values(), ids=HEADERS)
def test_vector_probes(text_file, header):
    path = text_file(header + vectors([0.1, 0.2, 0.3], 7), "probes/0/U")
    assert read_signal(Channel(path=path, probe=1, component="y")).values.tolist() == [7, 7, 7]
    with pytest.raises(InputError, match="3 components; choose one with `component`"):
        read_signal(Channel(path=path, probe=1))
    with pytest.raises(InputError, match="no probe 2"):
        read_signal(Channel(path=path, probe=2, component=0))


def test_later_restarts_replace_the_overlap(text_file, tmp_path):
    files = [
        text_file(HEADER + vectors([8, 9, 10, 11, 12, 13, 14], 1), "postProcessing/probes/7/U"),
        text_file(HEADER + vectors([10, 11], 2), "postProcessing/probes/9/U"),
        text_file(HEADER + vectors([11, 12], 3) + "  13  (0 0", "postProcessing/probes/10/U"),
    ]
    text_file(HEADER, "postProcessing/probes/12/U")
    text_file(HEADER + "8 1 2\n9 3 4\n", "postProcessing/probes/7/p")
    for folder in (tmp_path, tmp_path / "postProcessing/probes"):
        signal = read_signal(Channel(path=folder, column="U", probe=1, component="y"))
        assert signal.time.tolist() == [8, 9, 10, 11, 12]
        assert signal.values.tolist() == [1, 1, 2, 3, 3]
        assert signal.files == tuple(files)
    with pytest.raises(InputError, match="any of 'probes/U/probe 1', 'probes/p/probe 1'"):
        read_signal(Channel(path=tmp_path, probe=1))


def test_a_second_run_in_the_same_time_folder(text_file, tmp_path):
    header = "# Region : all\n# Time\tvolIntegrate(Qdot)\n"
    text_file(header + "0\t1\n0.1\t1\n0.2\t1\n", "heat/0/volFieldValue.dat")
    text_file(header + "0.2\t2\n0.3\t2\n", "heat/0.2/volFieldValue.dat")
    text_file(header + "0.2\t3\n0.3\t3\n0.4\t3\n", "heat/0.2/volFieldValue_0.2.dat")
    signal = read_signal(tmp_path / "heat")
    assert (signal.values.tolist(), signal.dt) == ([1, 1, 3, 3, 3], 0.1)


def test_averages_of_vectors_and_scalars(text_file):
    text = "# Time\tareaAverage(U)\tareaAverage(p)\n0\t(1 2 3)\t4\n0.1\t(5 6 7)\t8\n"
    data = read_dataset(text_file(text, "surfaceFieldValue.dat"))
    assert_allclose(data.array("areaAverage(U)"), [[1, 2, 3], [5, 6, 7]])
    assert_allclose(data.array("areaAverage(p)"), [4, 8])


@pytest.mark.parametrize(
    ("restart", "message"),
    [
        (HEADER + "3 1 -1e+300\n", "row 5 of 2/p: .* outside the mesh"),
        (HEADER + "3 1 1\n4 1 nan\n", "row 6 of 2/p: found NaN"),
        (HEADER + "9 1 1\n10 1 1\n11 1 1\n", "row 5 of 2/p: found a gap"),
        (HEADER.replace("(1 0 0)", "(2 0 0)") + "3 1 1\n", "other columns or probe locations"),
    ],
)
def test_a_faulty_restart_is_named(text_file, tmp_path, restart, message):
    text_file(HEADER + "0 1 1\n1 1 1\n2 1 1\n", "0/p")
    text_file(restart, "2/p")
    with pytest.raises(InputError, match=message):
        read_signal(Channel(path=tmp_path, probe=1))


def test_any_other_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="folder without OpenFOAM's time folders"):
        read_dataset(tmp_path)


def test_a_field_whose_name_ends_like_a_restart(text_file, tmp_path):
    for name, value in (("p", 1), ("p_0", 2)):
        text_file(HEADER + f"0 {value} 0\n1 {value} 0\n", f"probes/0/{name}")
    for name, value in (("p", 1), ("p_0", 2)):
        signal = read_signal(Channel(path=tmp_path, column=name, probe=0))
        assert signal.values.tolist() == [value] * 2


@pytest.mark.parametrize("first", [0, 1], ids=["rows from the start", "rows up to the end"])
def test_a_restart_that_was_abandoned_for_an_earlier_one(text_file, tmp_path, first):
    for start, end in ((0, 5), (5, 6), (4, 20)):
        rows = "".join(f"{step / 100} {start} 0\n" for step in range(start + first, end + first))
        text_file(HEADER + rows, f"probes/{start / 100:g}/p")
    assert read_signal(Channel(path=tmp_path, probe=0)).values.tolist() == [0] * 4 + [4] * 16
