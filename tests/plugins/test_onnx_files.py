"""ONNX files that are damaged or without bound, and the cache of checked networks."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import romflame
from romflame.io import ModelInfo, model_bytes, onnx_session

KEYS = {"type": "onnx", "dt": 1e-4, "order": "newest_first", "band": 700.0}
U = np.sin(np.arange(50) / 3)


def graph(text, inputs="float[batch, 4] u", outputs="float[batch, 1] q", last=0.5):
    weights = f"float[4, 1] w = {{0.1, 0.2, 0.3, {last}}}, int64[1] huge = {{100000000000}}"
    header = '<ir_version: 8, opset_import: ["" : 17]>'
    return onnx.parser.parse_model(f"{header} g ({inputs}) => ({outputs}) <{weights}> {{{text}}}")


def dense(last=0.5):
    return graph("x = MatMul(u, w)  q = Tanh(x)", last=last)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ROMFLAME_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "networks"


def drive(path, **keys):
    return romflame.load_flame(KEYS | {"path": path, "band": "none"} | keys).drive(U, 1e-4)


def expected(last=0.5, scale=1.0):
    return pytest.approx(np.tanh(np.convolve(U / scale, [0.1, 0.2, 0.3, last])[:50]), abs=1e-6)


ENDLESS = """x = MatMul(u, w)  on = Equal(huge, huge)
q = Loop("", on, x) <body = step (int64 i, bool[1] c, float[batch, 1] a)
    => (bool[1] again, float[batch, 1] b) { again = Identity(c)  b = Tanh(a) }>"""
VAST = "x = MatMul(u, w)  z = {}  total = ReduceSum(z)  q = Add(x, total)"


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (graph(ENDLESS), "Loop without a bound"),
        (graph(VAST.format("ConstantOfShape(huge)")), "GiB of memory"),
        (graph(VAST.format("Expand(x, huge)")), "GiB of memory"),
        (graph("q = ReduceSum(u)", "float[1, 100000000000] u"), "at most 10,000,000 values"),
        (graph("q = ReduceSum(u)", "float[1, 1000000] u"), "at most 20,000 samples"),
        (graph("q = Cast <to = 1> (u)", "int64[1, 1] u"), "floating-point"),
    ],
    ids=range(6),
)
def test_a_graph_without_bound_is_refused(model, words, tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_session, "_GRACE", 0.0)
    onnx.save(model, tmp_path / "m.onnx")
    with pytest.raises(romflame.InputError, match=words):
        drive(tmp_path / "m.onnx")


def test_a_graph_that_ends_but_is_far_too_slow_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_session, "_SECONDS", 0.005)
    size = "size = Constant <value_ints = [50000000]> ()  "
    onnx.save(graph(size + VAST.format("Expand(x, size)")), tmp_path / "m.onnx")
    with pytest.raises(romflame.InputError, match="a graph that answers at once"):
        drive(tmp_path / "m.onnx")


CELL = graph(
    "x = MatMul(h, w)  q = Tanh(x)  total = Add(h, u)  g = Sigmoid(total)  h_next = Mul(g, g)",
    "float[1, 1] u, float[1, 4] h",
    "float[1, 1] q, float[1, 4] h_next",
)
WHOLE = [
    model_bytes(dense(), ModelInfo(dt=1e-4, band=700, details={"coverage": [[10, 700, 0, 1]]})),
    model_bytes(CELL, ModelInfo(dt=1e-4, band=700, state={"h": "h_next"})),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged")


@settings(max_examples=200, suppress_health_check=["function_scoped_fixture"])
@given(st.sampled_from(WHOLE), st.integers(0, 2**32))
def test_a_damaged_file_gives_a_flame_or_an_input_error(folder, whole, seed):
    random, content = np.random.default_rng(seed), bytearray(whole)
    for position in random.integers(len(content), size=random.integers(1, 3)):
        content[position] = random.choice([random.integers(256), content[position] ^ 1])
    (folder / "m.onnx").write_bytes(content[: random.choice([None] * 9 + [seed % len(whole)])])
    try:
        result = romflame.response(folder / "m.onnx", 100, 0.1)
    except romflame.InputError as error:
        message = str(error)
    else:
        message = result.headline()
    assert message


def test_a_second_run_imports_neither_onnx_nor_onnxruntime(tmp_path):
    (path := tmp_path / "m.onnx").write_bytes(WHOLE[0])
    first = romflame.response(path, 100, 0.3).points[0].gain
    program = (
        f"import romflame, sys; print(romflame.response({str(path)!r}, 100, 0.3).points[0].gain, "
        "[name for name in sys.modules if name.startswith('onnx')])"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == f"{first} []\n"


def test_the_cache_follows_the_file_its_side_file_and_the_keys(tmp_path, cache):
    def save(last):
        model = dense(last)
        weights = onnx.numpy_helper.to_array(model.graph.initializer[0])
        model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(weights, "w"))
        (tmp_path / "weights").unlink(missing_ok=True)
        onnx.save(model, path, save_as_external_data=True, location="weights", size_threshold=0)

    path = tmp_path / "m.onnx"
    for last in (0.5, 0.5, 0.7):
        save(last)
        assert drive(path) == expected(last)
    assert drive(path, output_scale=2) / 2 == expected(0.7)
    assert len(list(cache.iterdir())) == 1
    assert drive(path, input_scale=2) == expected(0.7, scale=2)
    onnx.save(dense(0.9), path)
    assert drive(path) == expected(0.9)


def test_a_damaged_entry_is_made_again(tmp_path, cache):
    onnx.save(dense(), path := tmp_path / "m.onnx")
    drive(path)
    (entry,) = cache.iterdir()
    whole = entry.read_bytes()
    changed = whole.replace(np.float64(0.5).tobytes(), np.float64(0.6).tobytes())
    assert changed != whole
    for damaged in (b"", whole[:300], changed):
        entry.write_bytes(damaged)
        assert drive(path) == expected()
        assert np.float64(0.5).tobytes() in entry.read_bytes()


def test_writers_at_once_and_no_place_to_write(tmp_path, cache, monkeypatch):
    onnx.save(dense(), path := tmp_path / "m.onnx")
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(drive, [path] * 8)) == [expected()] * 8
    assert len(list(cache.iterdir())) == 1
    monkeypatch.chdir(cache)
    for nowhere in (str(path / "under a file"), ""):
        monkeypatch.setenv("ROMFLAME_CACHE", nowhere)
        assert drive(path) == expected()
    assert len(list(cache.iterdir())) == 1
