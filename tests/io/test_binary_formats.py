import re
import zipfile

import h5netcdf
import h5py
import numpy as np
import openpyxl
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from romflame import InputError
from romflame.io import Channel, DataFile, read_dataset, read_signal

TABLE = [["time [ms]", "p", "id"], [0, 1.5, "a"], [0.5, -2.25, 7], [1, 1.234, "c"]]
MATRIX = np.arange(6.0).reshape(3, 2)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_the_one_sheet_with_a_table_is_found(tmp_path):
    offset = [["Run 3"], [], *([None, *row] for row in TABLE)]
    data = read_dataset(workbook(tmp_path / "a.xlsx", notes=[["Year", 2024]], run=offset))
    assert data.names == ("time [ms]", "p", "id")
    assert data.array("time", "s").tolist() == [0, 0.0005, 0.001]
    assert data.text("id") == ["a", "7", "c"]
    with pytest.raises(InputError, match="'id': row 4: found 'a'"):
        data.array("id")


def test_several_sheets_need_a_choice(tmp_path):
    path = workbook(tmp_path / "a.xlsx", cold=TABLE[:3], hot=TABLE)
    with pytest.raises(InputError, match=r"2 sheets.*`sheet` among 'cold', 'hot'"):
        read_dataset(path)
    with pytest.raises(InputError, match="no sheet 'warm'; its sheets are 'cold', 'hot'"):
        read_dataset(DataFile(path=path, sheet="warm"))
    for sheet in ("HOT", 1):
        assert read_dataset(DataFile(path=path, sheet=sheet)).shape("p") == (3,)


def test_a_range_picks_one_of_two_tables(tmp_path):
    rows = [["f", "gain", None, "f", "gain"], [1, 2, None, 3, 4], [5, 6, None, 7, 8], [9, 10]]
    path = workbook(tmp_path / "a.xlsx", both=rows)
    with pytest.raises(InputError, match="'f' more than once"):
        read_dataset(path)
    assert read_dataset(DataFile(path=path, range="D1:E9")).array("gain").tolist() == [4, 8]


def test_stored_numbers_do_not_follow_the_decimal_mark_of_typed_ones(tmp_path):
    path = workbook(tmp_path / "a.xlsx", run=[["p"], ["0,5"], [1.234], ["1.200,5"]])
    assert read_dataset(path).array("p").tolist() == [0.5, 1.234, 1200.5]


def test_rows_beyond_the_size_that_a_sheet_states_are_read(tmp_path):
    honest = workbook(tmp_path / "a.xlsx", run=TABLE)
    with zipfile.ZipFile(honest) as old, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(rb'ref="A1:C4"', b'ref="A1:C2"', old.read(name)))
    assert read_dataset(tmp_path / "b.xlsx").shape("p") == (3,)


def test_merged_cells_name_their_columns_and_fill_their_rows(tmp_path):
    rows = [["A", "f", "cold", None, "hot"], [None, None, "g", "ph", "g", "ph"]]
    rows += [[a, f, 1, 2, 3, 4] for a in (0.1, 0.2) for f in (10, 20, 30)]
    book = openpyxl.load_workbook(path := workbook(tmp_path / "a.xlsx", run=rows))
    for cells in ("A1:A2", "B1:B2", "C1:D1", "E1:F1", "A3:A5", "A6:A8"):
        book["run"].merge_cells(cells)
    book.save(path)
    data = read_dataset(path)
    assert data.names == ("A", "f", "cold g", "cold ph", "hot g", "hot ph")
    assert data.array("A").tolist() == [0.1] * 3 + [0.2] * 3
    part = read_dataset(DataFile(path=path, header=2, range="A5:D6"))
    assert (part.array("A").tolist(), part.array("f").tolist()) == ([0.1, 0.2], [30, 10])


@pytest.mark.parametrize("rows", [b"<row/>" * 2**21, b'<row r="20000000"/>'], ids=["each", "last"])
def test_a_sheet_of_more_rows_than_excel_has_is_refused(tmp_path, rows):
    honest = workbook(tmp_path / "a.xlsx", run=TABLE)
    with zipfile.ZipFile(honest) as old, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"</sheetData>", rows + b"</sheetData>"))
    with pytest.raises(InputError, match="rows or more, expected at most 1,048,576"):
        read_dataset(tmp_path / "b.xlsx")


def test_hdf5_arrays_units_and_attributes(tmp_path):
    with h5py.File(tmp_path / "a.data", "w") as file:
        file["hot/u"], file["cold/u"], file["hot/R"] = [1, 2], [3, 4], [1 + 2j]
        file["hot/u"].attrs["units"] = np.bytes_("mm/s")
        file["hot"].attrs["dt"] = np.float32(1e-5)
        file["rows"] = np.array([(1.5, b"a")], dtype=[("f", float), ("id", "S1")])
        file["packed"] = np.array([2, -99], "int16")
        file["packed"].attrs.update(scale_factor=0.5, add_offset=10, _FillValue=-99)
    data = read_dataset(tmp_path / "a.data")
    assert data.array("/hot/U", "m/s").tolist() == [0.001, 0.002]
    assert (data.array("R"), data.array("f"), data.text("id")) == ([1 + 2j], [1.5], ["a"])
    assert_array_equal(data.array("packed", blanks=True), [11, np.nan])
    assert data.attributes["hot/dt"] == 1e-5
    with pytest.raises(InputError, match="could mean any of 'cold/u', 'hot/u'"):
        data.array("u")


def test_hdf5_is_read_only_where_asked(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("field", (10**6, 10**6), "f8", chunks=(100, 100))
        file.create_dataset("outside", (2,), "f8", external=[("absent.bin", 0, 16)])
        file.create_dataset("unwritten", (4 * 10**8,), "f8", chunks=(1000,))[:5] = 1
        file["p"] = [1, np.nan]
    data = read_dataset(tmp_path / "a.h5")
    with pytest.raises(InputError, match=r"'p': row 2 \(counted from 1\): found NaN"):
        data.array("p")
    with pytest.raises(InputError, match="1,000,000,000,000 values, expected at most"):
        data.array("field")
    with pytest.raises(InputError, match="declares 400,000,000 values, but holds at most 1,000"):
        data.text("unwritten")
    with pytest.raises(InputError, match="'outside' keeps its values in other files"):
        data.array("outside")


def test_a_netcdf_dimension_without_a_coordinate_is_no_time(tmp_path):
    with h5netcdf.File(tmp_path / "a.nc", "w") as file:
        file.dimensions, file.attrs["dt"] = {"time": 3}, 0.5
        file.create_variable("p", ("time",), data=[1.0, 2.0, 4.0])
    assert read_signal(tmp_path / "a.nc").time.tolist() == [0, 0.5, 1]


def test_matlab_structs_cells_and_sparse_matrices(tmp_path):
    cell = np.empty(2, object)
    cell[:] = [np.arange(3.0), np.arange(4.0)]
    variables = {"sys": {"A": scipy.sparse.csc_array(MATRIX), "name": "tube"}, "runs": cell}
    scipy.io.savemat(tmp_path / "a.mat", variables | {"R": [1j, 2], "n": 3})
    data = read_dataset(tmp_path / "a.mat")
    assert data.names == ("sys/A", "runs/0", "runs/1", "R", "n")
    assert_array_equal(data.array("A"), MATRIX)
    assert (data.array("R").tolist(), data.array("n"), data.shape("runs/1")) == ([1j, 2], 3, (4,))
    assert data.attributes == {"sys/name": "tube"}


def test_matlab_version_4(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"A": MATRIX}, format="4")
    assert_array_equal(read_dataset(tmp_path / "a.mat").array("A"), MATRIX)


def test_matlab_version_7_3_has_its_axes_reversed(tmp_path):
    def store(group, name, values, kind="double"):
        group[name] = values
        group[name].attrs["MATLAB_class"] = np.bytes_(kind)

    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        store(file, "A", MATRIX.T)
        store(file, "R", np.array([[(1.0, 2.0), (3.0, 4.0)]], [("real", float), ("imag", float)]))
        store(file, "model", np.array([[0xDD000000, 2, 1, 1, 1, 1]], "uint32"), "idfrd")
        rig = file.create_group("rig")
        store(rig, "p", [[1.0, 2.0, 3.0]])
        store(rig, "fs", [[1000.0]])
        store(rig, "B", MATRIX.T)
        store(rig, "name", np.array([[ord(letter)] for letter in "tube"], "uint16"), "char")
        store(rig, "pages", np.full((2, 3, 4), ord("a"), "uint16"), "char")
        rig.create_dataset("vast", (10**6, 10**6), "f8", chunks=(9, 9))
        hidden = file.create_group("#refs#")
        store(hidden, "a", [[1.0, 2.0]])
        store(file, "runs", np.array([[hidden["a"].ref, rig["p"].ref]], h5py.ref_dtype), "cell")
        sparse, parts = file.create_group("S"), scipy.sparse.csc_array(MATRIX)
        sparse.update({"data": parts.data, "ir": parts.indices, "jc": parts.indptr})
        sparse.attrs["MATLAB_sparse"] = 3
    with (tmp_path / "a.mat").open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    data = read_dataset(tmp_path / "a.mat")
    assert data.names[:6] == ("A", "R", "S", "rig/B", "rig/fs", "rig/p")
    assert_array_equal([data.array(name) for name in "ABS"], [MATRIX] * 3)
    assert (data.array("runs/1").tolist(), data.attributes) == ([1, 2, 3], {"rig/name": "tube"})
    assert data.array("A/1").tolist() == [1, 3, 5]
    assert data.array("R").tolist() == [1 + 2j, 3 + 4j]
    assert list(data.skipped) == ["model"]
    assert read_signal(Channel(path=data.path, column="p")).dt == 0.001


def save_iddata(path, **fields):
    record = np.empty((1, 1), [(name, object) for name in fields])
    for name, experiments in fields.items():
        cell = np.empty(len(experiments), object)
        for position, value in enumerate(experiments):
            cell[position] = value
        record[name][0, 0] = cell
    scipy.io.savemat(path, {"data": scipy.io.matlab.MatlabObject(record, "iddata")})
    return path


def test_iddata_gives_its_step_start_and_unit(tmp_path):
    u = np.arange(4.0)
    fields = {"Ts": [0.5], "Tstart": [2.0], "TimeUnit": ["milliseconds"], "InputUnit": ["m/s"]}
    path = save_iddata(tmp_path / "a.mat", InputData=[u], OutputData=[2 * u], **fields)
    signal = read_signal(Channel(path=path, column="InputData"))
    assert (signal.dt, signal.time[0], signal.unit) == (0.0005, 0.002, "m/s")


def test_iddata_with_several_experiments_and_uneven_instants(tmp_path):
    u, instants = np.arange(4.0), np.array([0, 0.1, 0.25, 0.45])
    fields = {"Ts": [0.5, np.empty(0)], "SamplingInstants": [np.empty(0), instants]}
    path = save_iddata(tmp_path / "a.mat", InputData=[u, -u], OutputData=[u, u], **fields)
    assert read_signal(Channel(path=path, column="data/0/InputData")).dt == 0.5
    second = read_signal(Channel(path=path, column="data/1/InputData"))
    assert_allclose([second.time, second.values], [instants, -u])


@pytest.mark.parametrize("stack", [np.column_stack, np.vstack])
def test_npy_holds_series_either_way_up(tmp_path, stack):
    time = np.arange(100) * 1e-3
    np.save(tmp_path / "a.npy", stack([time, np.sin(time)]))
    signal = read_signal(tmp_path / "a.npy")
    assert signal.dt == 1e-3
    assert_array_equal(signal.values, np.sin(time))


def test_numpy_files_that_declare_more_than_they_hold(tmp_path):
    with (tmp_path / "a.npy").open("wb") as stream:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**13,)}
        np.lib.format.write_array_header_1_0(stream, header)
    with pytest.raises(InputError, match="declares more values than it holds"):
        read_dataset(tmp_path / "a.npy")
    np.savez(tmp_path / "a.npz", A=MATRIX)
    with zipfile.ZipFile(tmp_path / "a.npz", "a") as archive:
        archive.write(tmp_path / "a.npy", "vast.npy")
    data = read_dataset(tmp_path / "a.npz")
    assert (data.names, list(data.skipped)) == (("A",), ["vast"])


class Tripwire:
    def __reduce__(self):
        return pytest.fail, ("a user's file was unpickled",)


def test_numpy_files_are_never_unpickled(tmp_path):
    objects = np.array([Tripwire()])
    np.save(tmp_path / "a.npy", objects)
    np.savez(tmp_path / "a.npz", A=MATRIX, extra=objects)
    with pytest.raises(InputError, match="never unpickled"):
        read_dataset(tmp_path / "a.npy")
    data = read_dataset(tmp_path / "a.npz")
    assert_array_equal(data.array("A"), MATRIX)
    with pytest.raises(InputError, match="'extra' holds Python objects"):
        data.array("extra")


@pytest.mark.parametrize(
    "suffix", [".h5", ".mat", ".npy", ".npz", ".xlsx", ".xls", ".wav", ".tdms"]
)
def test_a_file_that_is_not_what_its_name_says_is_refused(text_file, suffix):
    with pytest.raises(InputError, match=re.escape(f"table{suffix}: ")):
        read_dataset(text_file("t,u\n" + "0,1\n" * 50, f"table{suffix}"))


@pytest.mark.parametrize(
    ("kind", "mark", "keys", "attributes"),
    [
        ("f4", 9.969209968386869e36, {}, {}),
        ("f8", 9.969209968386869e36, {}, {}),
        ("i2", -32767, {"fillvalue": -32767}, {}),
        ("f4", -999.9, {}, {"missing_value": [-1.0, -999.9]}),
    ],
)
def test_what_netcdf_writes_for_a_missing_sample(kind, mark, keys, attributes, tmp_path):
    with h5py.File(tmp_path / "p.nc", "w") as file:
        file.create_dataset("p", data=np.array([1, 2, mark], kind), **keys).attrs.update(attributes)
        file["counts"] = np.array([1, -32767], "i2")
    data = read_dataset(tmp_path / "p.nc")
    assert data.array("counts").tolist() == [1, -32767]
    with pytest.raises(InputError, match=r"row 3.*missing"):
        data.array("p")


def test_a_netcdf_file_has_the_default_mark_without_naming_it(tmp_path):
    with h5py.File(tmp_path / "p.nc", "w") as file:
        file["p"], file.attrs["_NCProperties"] = np.array([1, -32767], "i2"), "version=2"
    assert_array_equal(read_dataset(tmp_path / "p.nc").array("p", blanks=True), [1, np.nan])


def test_classic_netcdf_gets_a_remedy(tmp_path):
    scipy.io.netcdf_file(tmp_path / "a.nc", "w").close()
    with pytest.raises(InputError, match="nccopy"):
        read_dataset(tmp_path / "a.nc")
