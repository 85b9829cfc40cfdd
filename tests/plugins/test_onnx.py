"""Networks in ONNX files, against torch and onnxruntime."""

import pickle
import warnings
from functools import partial
from itertools import pairwise

import numpy as np
import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from torch import nn

import romflame
from rigs import burner
from romflame.flame import DenseNetwork, HistoryFlame

TAPS, DT = 40, 1e-4
U = np.random.default_rng(0).normal(0, 0.5, 400)
PLAIN = {"type": "onnx", "dt": DT, "order": "newest_first", "band": "none"}


def histories(u, taps=TAPS):
    return sliding_window_view(np.r_[np.zeros(taps - 1), u], taps)[:, ::-1].copy()


def saved(module, path, shape=(1, TAPS), **keys):
    inputs = keys.pop("inputs", (torch.zeros(shape, dtype=next(module.parameters()).dtype),))
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(module.eval(), inputs, path, dynamo=False, **keys)
    return path


def answer(module, rows, shape=(TAPS,)):
    with torch.no_grad():
        rows = torch.tensor(np.r_[np.zeros((1, TAPS)), rows]).to(next(module.parameters()).dtype)
        q = module.eval()(rows.reshape(-1, *shape)).numpy().reshape(len(rows), -1)
    return np.squeeze(q[1:] - q[0])


def mlp(activation=nn.Tanh, outputs=1):
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Linear(TAPS, 19),
        activation(),
        nn.Dropout(),
        nn.Linear(19, 7),
        activation(),
        nn.Linear(7, outputs),
    )


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.block, self.skip = (
            nn.Linear(TAPS, 12),
            nn.Linear(12, 12),
            nn.Linear(TAPS, 1),
        )
        self.norm = nn.BatchNorm1d(12)
        self.norm.running_mean.normal_()

    def forward(self, u):
        hidden = torch.tanh(self.norm(self.first(u)))
        return (hidden + torch.relu(self.block(hidden))).mean(1, keepdim=True) + self.skip(u)


class GuardedSoftplus(nn.Module):
    """As torch's newer exporter writes `nn.Softplus(beta=2)`."""

    def forward(self, x):
        scaled = 2 * x
        return torch.where(scaled > 20, x, nn.functional.softplus(scaled) / 2)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.head = nn.LSTM(1, 4, batch_first=True), nn.Linear(4, 1)

    def forward(self, u):
        return self.head(self.lstm(u)[0][:, -1])


def path_of(flame):
    return romflame.response(flame, 100, 0.1).flame.path


@given(st.integers(1, 700), st.integers(1, 40), st.integers(0, 3))
def test_the_compiled_kernel_for_any_shape(taps, width, depth):
    random = np.random.default_rng(taps)
    sizes = [taps, *[width] * depth, 1]
    weights = [random.normal(0, a**-0.5, (b, a)) for a, b in pairwise(sizes)]
    biases = [random.normal(0, 0.3, b) for b in sizes[1:]]
    u = random.normal(0, 1, 2 * taps + 50)
    x = np.r_[np.zeros((1, taps)), histories(u, taps)]
    for matrix, bias in zip(weights[:-1], biases, strict=False):
        x = np.tanh(x @ matrix.T + bias)
    q = x @ weights[-1][0]
    flame = HistoryFlame(DenseNetwork.stack(weights, biases), DT, taps)
    assert flame.drive(u, DT) == pytest.approx(q[1:] - q[0], abs=5e-6)
    assert not flame.drive(np.zeros(5), DT).any()


@pytest.mark.parametrize(
    "make",
    [
        *(lambda kind=kind: mlp(kind) for kind in (nn.Tanh, nn.ReLU, nn.Sigmoid, nn.LeakyReLU)),
        *(lambda kind=kind: mlp(kind) for kind in (nn.ELU, nn.Softplus, nn.SiLU, nn.GELU)),
        *(lambda kind=kind: mlp(kind) for kind in (nn.Mish, nn.SELU, partial(nn.GELU, "tanh"))),
        *(lambda kind=kind: mlp(kind) for kind in (nn.PReLU, nn.Hardtanh, nn.ReLU6)),
        lambda: mlp(GuardedSoftplus),
        lambda: mlp().double(),
        lambda: nn.Linear(TAPS, 1),
        Residual,
    ],
)
@pytest.mark.parametrize("opset", [17, 20])
def test_dense_networks_are_compiled(make, opset, tmp_path):
    module = make()
    flame = romflame.load_flame(
        PLAIN | {"path": saved(module, tmp_path / "m.onnx", opset_version=opset)}
    )
    assert path_of(flame) == "compiled"
    assert flame.drive(U, DT) == pytest.approx(answer(module, histories(U)), abs=5e-6)


@pytest.mark.parametrize("shape", [(TAPS,), (1, TAPS), (32, TAPS), (1, 1, TAPS)])
def test_any_example_input_that_it_was_exported_with(shape, tmp_path):
    flame = romflame.load_flame(PLAIN | {"path": saved(mlp(), tmp_path / "m.onnx", shape)})
    assert flame.drive(U, DT) == pytest.approx(answer(mlp(), histories(U)), abs=5e-6)
    assert path_of(flame) == "compiled"


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (Recurrent, (TAPS, 1)),
        (
            lambda: nn.Sequential(nn.Conv1d(1, 2, 5, 5), nn.Tanh(), nn.Flatten(), nn.Linear(16, 1)),
            (1, TAPS),
        ),
        (lambda: mlp(nn.Hardswish), (TAPS,)),
    ],
)
def test_other_graphs_run_through_onnxruntime(make, shape, tmp_path):
    module = make()
    path = saved(module, tmp_path / "m.onnx", (1, *shape))
    flame = romflame.load_flame(PLAIN | {"path": path, "order": "oldest_first"})
    assert path_of(flame) == "onnxruntime"
    expected = answer(module, histories(U)[:, ::-1], shape)
    assert pickle.loads(pickle.dumps(flame)).drive(U, DT) == pytest.approx(expected, abs=5e-6)


@pytest.mark.parametrize("compiled", [True, False])
def test_a_scaler_outside_the_graph(compiled, tmp_path):
    offset, scale = np.linspace(-0.1, 0.2, TAPS), np.linspace(0.5, 2, TAPS)
    keys = {
        "input_offset": list(offset),
        "input_scale": list(scale),
        "output_scale": 3,
        "output_offset": 1,
    }
    keys |= {
        "path": saved(mlp(), tmp_path / "m.onnx"),
        "order": "oldest_first",
        "compiled": compiled,
    }
    rows = np.r_[np.zeros((1, TAPS)), histories(U)[:, ::-1]]
    q = 3 * answer(mlp(), (rows - offset) / scale)
    assert romflame.load_flame(PLAIN | keys).drive(U, DT) == pytest.approx(q[1:] - q[0], abs=1e-5)


def delay_network(gain=1.0, rest=0.0, rough=0.0):
    """A smooth delay of 1.2 ms that saturates; `rough` adds gain at high frequencies only."""
    module = nn.Sequential(nn.Linear(TAPS, 1), nn.Tanh(), nn.Linear(1, 1))
    bump = np.exp(-(((np.arange(TAPS) - 12) / 4) ** 2))
    taps = bump / bump.sum() * (1 + rough * np.cos(2 * np.pi * 1900 * DT * np.arange(TAPS)))
    values = [5 * taps[None], [0.0], [[gain / 5]], [rest]]
    module.load_state_dict(
        {k: torch.tensor(v) for k, v in zip(module.state_dict(), values, strict=True)}
    )
    return module


@pytest.mark.parametrize(
    ("module", "order", "words"),
    [
        (delay_network(), "newest_first", None),
        (delay_network(), "oldest_first", "Check `order`"),
        (delay_network(gain=40), "newest_first", "scaler"),
        (delay_network(rest=1.0), "newest_first", "q(0) = 1"),
    ],
)
def test_loading_says_what_looks_wrong(module, order, words, tmp_path):
    traits = romflame.load_flame(
        PLAIN | {"path": saved(module, tmp_path / "m.onnx"), "order": order}
    ).traits
    if words:
        assert [words in text for text in traits.warnings] == [True]
    else:
        assert not traits.warnings
        expected = {"q_at_rest": 0, "low_frequency_gain": 1, "delay": 0.0012}
        assert traits.facts == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("compiled", [True, False])
def test_the_band_removes_a_spurious_mode_on_both_paths(compiled, tmp_path):
    def run(module, band):
        keys = {"path": saved(module, tmp_path / "m.onnx"), "band": band, "compiled": compiled}
        case = burner(PLAIN | keys, 0.97, -0.95, (0.045, 0.3), ratio=3, run={"max_duration": 1})
        return romflame.run(case)

    true, rough = run(delay_network(0.5), "none"), delay_network(0.5, rough=3.0)
    assert run(rough, "none").frequency > 1200
    limited = run(rough, 800)
    assert limited.state == true.state
    assert limited.frequency == pytest.approx(true.frequency, rel=0.02)


@pytest.mark.parametrize(("tap", "warned"), [(20, False), (0, True)])
def test_loading_says_how_much_the_band_changes_the_answer(tap, warned, tmp_path):
    module = nn.Linear(TAPS, 1, bias=False)
    module.weight.data = torch.eye(TAPS)[tap : tap + 1]
    flame = romflame.load_flame(PLAIN | {"path": saved(module, tmp_path / "m.onnx"), "band": 600})
    s = 2j * np.pi * np.linspace(0, 480, 12)
    error = np.sqrt(np.mean(abs(flame.transfer(s) - np.exp(-s * tap * DT)) ** 2))
    assert flame.traits.facts["band_error"] == pytest.approx(error, rel=1e-3)
    assert any("inside that band" in text for text in flame.traits.warnings) == warned


def test_coarse_taps_do_not_repeat_their_gain():
    taps = np.r_[np.zeros(3), np.hanning(8) / 3.5]
    flame = romflame.load_flame({"type": "fir", "dt": 1e-3, "taps": list(taps)}).within(5000)
    t = np.arange(4000) * 2e-5

    def gain(frequency):
        return abs(flame.drive(np.sin(2 * np.pi * frequency * t), 2e-5)[2000:]).max()

    assert gain(100) == pytest.approx(abs(np.polyval(taps, np.exp(0.2j * np.pi))), rel=2e-3)
    assert max(gain(900), gain(1000), gain(1100), gain(2000)) < 0.02


def test_an_ensemble_runs_as_its_mean_or_as_one_member(tmp_path):
    module = mlp(outputs=3)
    keys = PLAIN | {"path": saved(module, tmp_path / "m.onnx"), "type": "ensemble"}
    expected, mean = answer(module, histories(U)), romflame.load_flame(keys)
    assert path_of(mean) == "compiled"
    assert mean.drive(U, DT) == pytest.approx(expected.mean(axis=1), abs=5e-6)
    assert romflame.load_flame(keys | {"member": 2}).drive(U, DT) == pytest.approx(
        expected[:, 2], abs=5e-6
    )
    point = romflame.response(mean, 100, 0.3).points[0]
    gains = [romflame.response(member, 100, 0.3).points[0].gain for member in mean.members]
    assert point.gain_std == pytest.approx(np.std(gains, ddof=1))
    with pytest.raises(romflame.InputError, match=r'found 3\. Use type = "ensemble"'):
        romflame.load_flame(keys | {"type": "onnx"})


def test_an_ensemble_of_any_flames():
    flames = {
        "all": {
            "type": "ensemble",
            "members": ["delay", {"type": "fir", "dt": DT, "taps": [0, 2.0]}],
        },
        "delay": {"type": "n_tau", "n": 1.0, "tau": 3 * DT},
        "circle": {"type": "ensemble", "members": ["circle"]},
    }
    q = romflame.load_flame({"flames": flames}, "all").drive(U, DT)
    assert q == pytest.approx(histories(U, 4) @ [0, 1, 0, 0.5], abs=1e-6)
    with pytest.raises(romflame.InputError, match="contains itself"):
        romflame.load_flame({"flames": flames}, "circle")


@pytest.mark.parametrize(("make", "shape"), [(mlp, None), (Recurrent, (TAPS, 1))])
def test_export_writes_a_file_that_needs_no_keys(make, shape, tmp_path):
    module = make().train()
    keys = {"dt": DT, "taps": TAPS, "order": "oldest_first", "shape": shape}
    path = romflame.export(module, tmp_path / "flame.onnx", band="none", **keys)
    assert module.training
    expected = answer(module, histories(U)[:, ::-1], shape or (TAPS,))
    assert romflame.load_flame(path).drive(U, DT) == pytest.approx(expected, abs=5e-6)
    romflame.export(module, path, band=700, amplitude_range=(0, 1), **keys)
    limited = romflame.load_flame(path)
    assert (limited.band, limited.traits.amplitude_range) == (700, (0, 1))


@pytest.mark.parametrize(
    "layer",
    [
        nn.AdaptiveAvgPool1d(7),
        nn.AdaptiveMaxPool1d(3),
        nn.AdaptiveAvgPool2d((None, 6)),
        nn.Sequential(nn.Unflatten(1, (2, 1, 1)), nn.AdaptiveMaxPool3d((1, 1, 7))),
        nn.Conv1d(2, 2, 4, padding="same", dilation=3),
    ],
    ids=lambda layer: type(layer).__name__,
)
@pytest.mark.filterwarnings("ignore:Using padding='same'")
def test_export_of_layers_that_onnx_or_onnxruntime_lacks(layer, tmp_path):
    module = nn.Sequential(nn.Conv1d(1, 2, 3), layer, nn.Tanh(), nn.Flatten(), nn.LazyLinear(1))
    expected = answer(module, histories(U), (1, TAPS))
    keys = {"dt": DT, "taps": TAPS, "order": "newest_first", "band": "none", "shape": (1, TAPS)}
    flame = romflame.load_flame(romflame.export(module, tmp_path / "m.onnx", **keys))
    assert flame.drive(U, DT) == pytest.approx(expected, abs=5e-6)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_export_of_a_torchscript_module(tmp_path):
    module, keys = mlp(), {"dt": DT, "taps": TAPS, "order": "newest_first", "band": "none"}
    path = romflame.export(torch.jit.script(module), tmp_path / "m.onnx", **keys)
    expected = answer(module, histories(U))
    assert romflame.load_flame(path).drive(U, DT) == pytest.approx(expected, abs=5e-6)


def test_export_names_an_operation_that_it_cannot_write(tmp_path):
    class Spectral(nn.Linear):
        def forward(self, u):
            return super().forward(torch.fft.fft(u).abs())

    keys = {"dt": DT, "taps": TAPS, "order": "newest_first", "band": "none"}
    with pytest.raises(romflame.InputError, match=r"Replace the operation.*fft"):
        romflame.export(Spectral(TAPS, 1), tmp_path / "m.onnx", **keys)


def test_the_gelu_of_keras_with_its_erfc_node(tmp_path):
    module = mlp(nn.GELU)
    model = onnx.load(saved(module, tmp_path / "m.onnx", opset_version=17))
    nodes = list(model.graph.node)
    for erf, add in pairwise(node for node in nodes if node.op_type in ("Erf", "Add")):
        if erf.op_type == "Erf":  # 1 + erf(x) = erfc(-x)
            erf.op_type, add.op_type = "Neg", "Erfc"
            add.input[:] = erf.output
    onnx.save(model, tmp_path / "m.onnx")
    flame = romflame.load_flame(PLAIN | {"path": tmp_path / "m.onnx"})
    assert path_of(flame) == "compiled"
    assert flame.drive(U, DT) == pytest.approx(answer(module, histories(U)), abs=5e-6)


def test_export_refuses_a_graph_that_differs_from_the_module(tmp_path):
    class Branching(nn.Linear):
        def forward(self, u):
            return super().forward(u) * (2 if u.abs().max() > 0.5 else 1)

    with pytest.raises(romflame.InputError, match="differs from the network"):
        romflame.export(
            Branching(TAPS, 1),
            tmp_path / "m.onnx",
            dt=DT,
            taps=TAPS,
            order="newest_first",
            band=500,
        )
    assert not list(tmp_path.iterdir())


def test_refusals_give_the_recipe(tmp_path):
    def refusal(path, **keys):
        with pytest.raises(romflame.InputError) as caught:
            romflame.load_flame(PLAIN | {"path": path} | keys)
        assert path.name in str(caught.value)
        return str(caught.value)

    for name, words in {
        "m.pt": "romflame.export",
        "m.pth": "romflame.export",
        "m.keras": "model.export",
        "m.h5": "model.export",
        "m.onnx": "as ONNX",
    }.items():
        (tmp_path / name).write_bytes(b"not a graph")
        assert words in refusal(tmp_path / name)
    state = (torch.zeros(1, 1), torch.zeros(1, 4))
    assert "state = {" in refusal(saved(nn.GRUCell(1, 4), tmp_path / "gru.onnx", inputs=state))
    path = saved(mlp(), tmp_path / "m.onnx")
    assert "`order`" in refusal(path, order=None)
    assert "Nyquist" in refusal(path, band=9000)
    assert "found 2" in refusal(path, input_scale=[1, 2])
    onnx.save(
        onnx.load(path), tmp_path / "split.onnx", save_as_external_data=True, location="weights"
    )
    assert (
        str(tmp_path / "weights")
        in romflame.response(PLAIN | {"path": tmp_path / "split.onnx"}, 100, 1).provenance.files
    )
    (tmp_path / "weights").unlink()
    assert "weights, which is not beside it" in refusal(tmp_path / "split.onnx")


@pytest.mark.parametrize(
    "name",
    ["keras_export", "sklearn_pipeline_f32", "sklearn_pipeline_f64", "torch_mlp_dynamo_fixed"],
)
def test_files_from_the_usual_exporters_are_compiled(public_data, name):
    keys = PLAIN | {"path": public_data / "onnx-exports" / f"{name}.onnx"}
    flame, plain = romflame.load_flame(keys), romflame.load_flame(keys | {"compiled": False})
    assert path_of(flame) == "compiled"
    assert flame.drive(U, DT) == pytest.approx(plain.drive(U, DT), abs=2e-5)


class TimeFirst(nn.Module):
    """A GRU in torch's default layout, [time, batch, 1]."""

    def __init__(self, every_step):
        super().__init__()
        torch.manual_seed(0)
        self.cell, self.out, self.every_step = nn.GRU(1, 5), nn.Linear(5, 1), every_step

    def forward(self, x):
        steps = self.out(self.cell(x)[0])
        return steps if self.every_step else steps[-1]


@pytest.mark.parametrize("kind", ["onnx", "ensemble"])
@pytest.mark.parametrize("every_step", [False, True])
@pytest.mark.parametrize("free", [{}, {1: "batch"}, {0: "time", 1: "batch"}], ids=str)
def test_a_recurrent_network_with_time_first(free, every_step, kind, tmp_path):
    module = TimeFirst(every_step)
    keys = {"input_names": ["x"], "dynamic_axes": {"x": free}}
    path = saved(module, tmp_path / "gru.onnx", (TAPS, 1, 1), **keys)
    flame = PLAIN | {"type": kind, "path": path, "taps": TAPS, "order": "oldest_first"}
    rows = np.r_[np.zeros((1, TAPS)), histories(U)[:, ::-1]]
    with torch.no_grad():
        q = TimeFirst(False)(torch.tensor(rows.T[..., None]).float()).numpy().ravel()
    assert romflame.load_flame(flame).drive(U, DT) == pytest.approx(q[1:] - q[0], abs=5e-6)


class Centring(nn.Linear):
    def forward(self, x):
        return super().forward(x - x.mean(dim=0))


def test_a_network_that_mixes_the_histories_of_a_batch_is_refused(tmp_path):
    keys = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}}
    path = saved(Centring(TAPS, 1), tmp_path / "mixing.onnx", **keys)
    with pytest.raises(romflame.InputError, match="depends on the others in the batch"):
        romflame.load_flame(PLAIN | {"path": path})


class GaussianProcess(nn.Module):
    """Its large weights nearly cancel, which costs float32 most of its digits."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.points = nn.Parameter(0.1 * torch.randn(120, 1) + 0.02 * torch.randn(120, TAPS))
        kernel = self.kernel(self.points).double() + 1e-6 * torch.eye(120)
        wanted = torch.tanh(self.points[:, 5:15].mean(dim=1, keepdim=True)).double()
        self.weights = nn.Parameter(torch.linalg.solve(kernel, wanted).float())

    def kernel(self, x):
        return torch.exp(-((x[:, None] - self.points) ** 2).sum(dim=2) / 60)

    def forward(self, x):
        return self.kernel(x) @ self.weights


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("make", [GaussianProcess, lambda: mlp().half()], ids=["GP", "float16"])
def test_a_graph_with_coarse_rounding_is_linearised_and_run(make, compiled, tmp_path):
    module = make()
    keys = {"path": saved(module, tmp_path / "coarse.onnx"), "compiled": compiled}
    flame, rest = romflame.load_flame(PLAIN | keys), torch.zeros(1, TAPS, dtype=torch.float64)
    taps = torch.autograd.functional.jacobian(module.double(), rest).ravel().numpy()
    s = 2j * np.pi * np.linspace(0, 300, 7)
    exact = np.polyval(taps[::-1], np.exp(-s * DT))
    assert flame.transfer(s) == pytest.approx(exact, abs=0.015 * abs(exact).max())
    case = burner(flame, acoustics={"damping": 300.0}, run={"max_frequency": 800.0})
    assert romflame.run(case).state == "stable"


def test_a_sparse_tensor_from_another_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "secret").write_bytes(np.ones(2, np.float32).tobytes())
    model = onnx.load(saved(mlp(), tmp_path / "sparse.onnx"))
    values = onnx.TensorProto(name="s", dims=[2], data_type=1, data_location=1)
    values.external_data.add(key="location", value="secret")
    indices = onnx.numpy_helper.from_array(np.arange(2))
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, indices, [2]))
    (tmp_path / "sparse.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(romflame.InputError, match="from another file, 'secret'"):
        romflame.load_flame(PLAIN | {"path": "sparse.onnx"})
    with pytest.raises(romflame.InputError, match="from another file, 'secret'"):
        romflame.predict("sparse.onnx", {"x": [1.0]})
