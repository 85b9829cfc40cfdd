"""Whatever happened to a file, reading it gives a result or an `InputError`."""

import io
import random
import shutil
import struct
import zipfile
import zlib
from contextlib import contextmanager, suppress
from pathlib import Path

import h5py
import nptdms
import numpy as np
import openpyxl
import pytest
import scipy.io
import scipy.sparse

import romflame
from romflame import InputError
from romflame.acoustics.measured import Measurement, ReflectionTable
from romflame.acoustics.measured_matrix import MatrixTable, MeasuredMatrix
from romflame.io import Channel, read_dataset, read_signal, text_body
from romflame.studies.points import PointTable

TESTS = Path(__file__).parents[1]
EXAMPLES = TESTS.parent / "examples"
TRIALS = 40
TIME = np.arange(12) / 8
ROWS = [(time, round(np.sin(time), 3)) for time in TIME.tolist()]
SLIPS = [
    *(bytes([byte]) for byte in b'\0\t\n\r "#%(),-.;=[]0\xb5\xff'),
    *(b"nan", b"inf", b"1e999", b"1e308", b"1e-320", b"9" * 30, b"1+2j", b"true", b"\n\n", b" ms"),
]


def lines(form):
    return "".join(form.format(*row) + "\n" for row in ROWS)


TEXTS = {
    "plain.csv": "time [ms],p\n" + lines("{},{}"),
    "german.csv": "Run 3\n;cold;hot\nt;p;p\ns;Pa;Pa\n" + lines("{0};{1};{1}").replace(".", ","),
    "step.txt": "# dt = 15 us\n# p\n" + lines("{1}"),
    "labels.csv": "id,t,p\n" + lines('"a",2024-05-31 14:03:0{},{}'),
    "fluent.out": '"p"\n("Time Step" "p" "flow-time")\n' + lines("{0} {1} {0}") * 2,
    "U": "# Probe 0 (0 0 0)\n# Time 0\n" + lines("{0} ({1} 0 0)"),
    "end.s1p": "! synthetic\n# Hz S MA R 50\n" + lines("{} 0.5 {}"),
    "two.s2p": "# kHz S RI R 50\n" + lines("{0} {1} 0 1 0 1 0 {1} 0"),
    "two.ts": "[Version] 2.0\n# Hz S DB R 50\n[Number of Ports] 2\n[Two-Port Data Order] 12_21\n"
    "[Number of Frequencies] 12\n[Network Data]\n" + lines("{0} {1} 0 1 0 1 0 {1} 0") + "[End]\n",
    "mic.lvm": "LabVIEW Measurement\t\nSamples\t12\nX0\t0\nDelta_X\t0.5\nX_Value\tp\tComment\n"
    + lines("\t{1}")
    + "X0\t6\nX_Value\tp\tComment\n"
    + lines("\t{1}"),
}


@contextmanager
def matlab_7_3(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        yield file
    with path.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def write_binary(path):
    record = {"time": TIME, "p": np.sin(TIME)}
    match path.name:
        case "a.xlsx":
            book = openpyxl.Workbook()
            for row in [("time", "p"), *ROWS]:
                book.active.append(row)
            book.active.merge_cells("C2:C5")
            book.save(path)
        case "a.h5":
            with h5py.File(path, "w") as file:
                file.update(record)
                file["p"].attrs.update(units="Pa", scale_factor=2.0, dt=0.125)
        case "plain.mat" | "packed.mat":
            more = {"S": scipy.sparse.eye_array(3).tocsc(), "rig": {"name": "a", "fs": 8.0}}
            scipy.io.savemat(path, record | more, do_compression=path.stem == "packed")
        case "7.3.mat":
            with matlab_7_3(path) as file:
                rig, hidden = file.create_group("rig"), file.create_group("#refs#")
                rig.update({name: [values] for name, values in record.items()})
                hidden["a"] = np.array([[ord("a")], [ord("b")]], "uint16")
                hidden["a"].attrs["MATLAB_class"] = np.bytes_("char")
                file["runs"] = np.array([[hidden["a"].ref, rig["p"].ref]], h5py.ref_dtype)
                file.create_group("S").update(data=[1.0], ir=[0], jc=[0, 1, 1])
                file["S"].attrs["MATLAB_sparse"] = 2
        case "4.mat":
            scipy.io.savemat(path, record, format="4")
        case "a.npy":
            np.save(path, np.array(ROWS))
        case "a.npz":
            np.savez(path, **record)
        case "a.wav":
            scipy.io.wavfile.write(path, 8, record["p"])
        case "a.tdms":
            with nptdms.TdmsWriter(path) as file:
                stated = {"wf_increment": 0.125, "unit_string": "Pa"}
                file.write_segment([nptdms.ChannelObject("rig", "p", record["p"], stated)])


def damaged(content, rng, in_place=False):
    """With up to three slips: bytes lost, repeated, replaced or added, or the end cut off."""
    for _ in range(rng.randint(1, 3)):
        at, length = rng.randint(0, len(content)), rng.choice([0, 1, 1, 4, 30])
        new = rng.choice([b"", content[at : at + length] * 2, *rng.sample(SLIPS, 4)])
        end = at + (len(new) if in_place else length)
        content = content[:at] + new + content[end:] if rng.random() < 0.9 else content[:at]
    return content


def damaged_inside(archive, rng):
    """A checksum would stop any damage to the archive itself."""
    with (
        zipfile.ZipFile(io.BytesIO(archive)) as old,
        zipfile.ZipFile(out := io.BytesIO(), "w") as new,
    ):
        victim = rng.choice([name for name in old.namelist() if "theme" not in name])
        for name in old.namelist():
            new.writestr(name, damaged(old.read(name), rng) if name == victim else old.read(name))
    return out.getvalue()


def versions(path, binary=False):
    """Leaves one damaged version after another at the path."""
    content, rng = path.read_bytes(), random.Random(path.name)
    for _ in range(TRIALS):
        is_archive = content.startswith(b"PK") and rng.random() < 0.8
        path.write_bytes(
            damaged_inside(content, rng) if is_archive else damaged(content, rng, binary)
        )
        yield path


def read_everything(path):
    with suppress(InputError):
        data = read_dataset(path)
        for name in data.names:
            with suppress(InputError):
                assert np.isfinite(data.array(name)).all()
            with suppress(InputError):
                data.text(name)
            with suppress(InputError):
                signal = read_signal(Channel(path=path, column=name))
                assert len(signal.time) == len(signal.values)
        read_signal(path)


@pytest.mark.parametrize("large", [0, 2**21], ids=["as if large", "small"])
@pytest.mark.parametrize("name", TEXTS)
def test_text_files(text_file, monkeypatch, name, large):
    monkeypatch.setattr(text_body, "LARGE_BYTES", large)
    path = text_file(TEXTS[name], name)
    assert read_dataset(path).names
    for _ in versions(path):
        read_everything(path)


@pytest.mark.parametrize(
    "name",
    ["a.xlsx", "a.h5", "a.npy", "a.npz", "a.wav", "a.tdms"]
    + [f"{kind}.mat" for kind in ("4", "plain", "packed", "7.3")],
)
def test_binary_files(tmp_path, name):
    write_binary(path := tmp_path / name)
    assert read_dataset(path).names
    for _ in versions(path, binary=True):
        read_everything(path)


@pytest.mark.parametrize(
    "values", [np.arange(999.0), np.arange(999.0) * 1j], ids=["real", "complex"]
)
def test_a_bad_tag_inside_a_compressed_matlab_variable(tmp_path, values):
    """scipy would crash on it."""
    scipy.io.savemat(path := tmp_path / "a.mat", {"p": values})
    content = path.read_bytes()
    before, _, after = content[128:].rpartition(struct.pack("II", 9, 8 * len(values)))
    packed = zlib.compress(before + struct.pack("II", 99, 8 * len(values)) + after)
    path.write_bytes(content[:128] + struct.pack("II", 15, len(packed)) + packed)
    assert read_dataset(path).skipped == {"p": "is left out: it is damaged"}


def test_a_matlab_struct_that_contains_itself(tmp_path):
    with matlab_7_3(tmp_path / "a.mat") as file:
        rig = file.create_group("rig")
        rig.update(left=rig, right=rig, p=[TIME])
    data = read_dataset(tmp_path / "a.mat")
    assert (data.names, list(data.skipped)) == (("rig/p",), ["rig/left", "rig/right"])


def test_hdf5_text_of_a_damaged_type_is_not_read(tmp_path):
    """Reading it would crash the process."""
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.update(p=TIME, notes=["a", "b"])
        file["p"].attrs["remark"] = "cold"
    path.write_bytes(path.read_bytes().replace(b"\x19\x01\x01\0\x10", b"\x19\x2d\x01\0\x10"))
    data = read_dataset(path)
    assert (data.array("p").tolist(), data.attributes) == (TIME.tolist(), {})
    with pytest.raises(InputError, match="varying length"):
        data.text("notes")


def test_what_a_user_adds_to_a_result_file_is_passed_over(tmp_path):
    path = Path(shutil.copy(TESTS / "formats" / "1" / "modes.h5", tmp_path))
    before = romflame.load_result(path)
    with h5py.File(path, "a") as file:
        file.attrs.update(note="[" * 5000, count=3, limits=[1, 2])
        file["mine"] = TIME
        for node in (file["mine"], file.create_group("plot")):
            node.attrs["axes"] = "time"
    after = romflame.load_result(path)
    assert (after.headline(), after.arrays.keys()) == (before.headline(), before.arrays.keys())


def test_result_files(tmp_path):
    path = Path(shutil.copy(TESTS / "formats" / "1" / "modes.h5", tmp_path))
    for _ in versions(path, binary=True):
        with suppress(InputError):
            assert romflame.load_result(path).headline()


def test_flame_tables(text_file):
    path = text_file("".join((EXAMPLES / "slit_fdf.csv").read_text().splitlines(True)[:12]))
    assert romflame.load_flame({"type": "fdf", "path": path})
    for _ in versions(path):
        with suppress(InputError):
            romflame.load_flame({"type": "fdf", "path": path})


def read_end(path):
    return Measurement.of(ReflectionTable(path=path), read_dataset(path))


def read_two_port(path):
    return MeasuredMatrix.of(MatrixTable(path=path), read_dataset(path))


def read_queries(path):
    return romflame.predict(TESTS / "formats" / "1" / "table.onnx", path)


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (read_end, "f,gain,phase [deg]\n" + lines("{},0.9,{}")),
        (read_two_port, "f,T11,T12,T21,T22\n" + lines("{},1,{}-1j,0,2")),
        (PointTable.read, "name,inlet.velocity,flames.a.tau [ms]\n" + lines("a,{},{}")),
        (read_queries, "x,y\n" + lines("{},{}")),
    ],
    ids=["end", "two-port", "points", "queries"],
)
def test_other_tables(text_file, read, text):
    path = text_file(text)
    assert read(path)
    for _ in versions(path):
        with suppress(InputError):
            read(path)


@pytest.mark.parametrize(
    ("case", "victim"),
    [
        ("rig.toml", "rig.toml"),
        ("annulus.toml", "annulus.toml"),
        ("annulus.toml", "annulus_modes.csv"),
    ],
)
def test_cases(tmp_path, case, victim):
    for name in (case, "annulus_modes.csv"):
        text = (EXAMPLES / name).read_text("utf-8").splitlines(True)
        (tmp_path / name).write_text("".join(line for line in text if line[0] != "#"), "utf-8")
    assert romflame.load_combustor(tmp_path / case)
    for _ in versions(tmp_path / victim):
        with suppress(InputError):
            romflame.load_combustor(tmp_path / case)


@pytest.mark.parametrize("victim", ["Geometry.txt", "Mean_flow.txt", "Outlet.txt"])
def test_oscilos_files(text_file, tmp_path, victim):
    text_file("x r section tube\n0 0.05 0 0\n0.3 0.05 10 0\n1 0.05 0 0\n", "Geometry.txt")
    text_file("p T choice M gamma ratio\n101325 293 1 0.01 1 2\n", "Mean_flow.txt")
    for name in ("Inlet.txt", "Outlet.txt"):
        text_file("type a b c\n4 -0.9 0.1 -\n", name)
    assert romflame.import_oscilos(tmp_path, tmp_path / "case.toml")
    for _ in versions(tmp_path / victim):
        with suppress(InputError):
            romflame.import_oscilos(tmp_path, tmp_path / "case.toml")
