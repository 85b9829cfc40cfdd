"""Networks that hand a state on, against torch, onnxruntime and closed forms."""

import warnings

import numpy as np
import onnx
import pytest
import torch
from torch import nn

import romflame
from rigs import burner, stepped
from romflame.flame import RecurrentFlame, check_flame

DT = 1e-4
U = np.random.default_rng(0).normal(0, 0.5, 300)
KEYS = {"type": "onnx", "dt": DT, "band": 700.0}
zeros = torch.zeros


class Flame(nn.Module):
    def __init__(self, core, size, members=1):
        super().__init__()
        self.core, self.head = core, nn.Linear(size, members)

    def forward(self, u, state):
        if isinstance(self.core, nn.RNNBase):
            output, state = self.core(u, state)
            return self.head(output), state
        state = self.core(u, state)
        return self.head(state[0] if isinstance(state, tuple) else state), state


class RungeKutta(nn.Module):
    """One step of a neural ODE."""

    def __init__(self):
        super().__init__()
        self.field = nn.Sequential(nn.Linear(4, 20), nn.SiLU(), nn.Linear(20, 3))

    def forward(self, u, h):
        def rate(x):
            return 0.1 * (self.field(torch.cat([u, x], 1)) - x)

        first = rate(h)
        second = rate(h + first / 2)
        third = rate(h + second / 2)
        return h + (first + 2 * second + 2 * third + rate(h + third)) / 6


class Normalised(nn.GRUCell):
    def forward(self, u, h):
        return super().forward(u, 0.1 * nn.functional.layer_norm(h, h.shape[1:], eps=0.1))


MODULES = {
    "GRUCell": lambda: (Flame(nn.GRUCell(1, 37), 37), zeros(1, 37)),
    "LSTMCell": lambda: (Flame(nn.LSTMCell(1, 7), 7), (zeros(1, 7), zeros(1, 7))),
    "GRU": lambda: (Flame(nn.GRU(1, 17, 2, batch_first=True), 17), zeros(2, 1, 17)),
    "LSTM": lambda: (Flame(nn.LSTM(1, 16, bias=False), 16), (zeros(1, 1, 16), zeros(1, 1, 16))),
    "RNN": lambda: (Flame(nn.RNN(1, 5), 5), zeros(1, 1, 5)),
    "ODE": lambda: (Flame(RungeKutta(), 3), zeros(1, 3)),
    "LayerNorm": lambda: (Flame(Normalised(1, 5), 5), zeros(1, 5)),
}


def made(name):
    torch.manual_seed(0)
    module, state = MODULES[name]()
    return module, state, (1, 1) if isinstance(module.core, nn.RNNBase) else (1,)


def answer(module, state, shape, u=U):
    """torch's own q, after the module has come to rest."""
    q = []
    with torch.no_grad():
        for sample in torch.tensor(np.r_[np.zeros(300), u]).float():
            value, state = module(sample.reshape(1, *shape), state)
            q.append(value.numpy().ravel())
    return np.squeeze(np.array(q[300:]) - q[299])


def saved(path, module, state):
    with warnings.catch_warnings(action="ignore"):
        names = {"input_names": ["u", "h"], "output_names": ["q", "h_next"]}
        torch.onnx.export(module, (zeros(1, 1), state), path, dynamo=False, **names)
    return KEYS | {"path": path, "state": {"h": "h_next"}}


@pytest.mark.parametrize("name", MODULES)
def test_an_exported_cell_gives_what_torch_gives(name, tmp_path):
    module, state, shape = made(name)
    path = romflame.export(module, tmp_path / "m.onnx", dt=DT, band=700, state=state, shape=shape)
    flame = romflame.load_flame(path)
    assert flame.kernel(DT).compiled == (name != "LayerNorm")
    assert flame.drive(U, DT) == pytest.approx(answer(module, state, shape), abs=2e-6)
    check_flame(flame)


@pytest.mark.parametrize("compiled", [True, False])
def test_scalers_and_members(compiled, tmp_path):
    torch.manual_seed(0)
    module, state = Flame(nn.GRUCell(1, 6), 6, members=2), zeros(1, 6)
    keys = saved(tmp_path / "m.onnx", module, state) | {"compiled": compiled, "input_scale": 0.5}
    flame = romflame.load_flame(keys | {"type": "ensemble", "output_scale": 3, "output_offset": 1})
    expected = 3 * answer(module, state, (1,), 2 * U)
    assert flame.members[1].drive(U, DT) == pytest.approx(expected[:, 1], abs=5e-6)
    assert flame.drive(U, DT) == pytest.approx(expected.mean(axis=1), abs=5e-6)
    shifted = romflame.load_flame(keys | {"member": 0, "input_offset": 0.2})
    expected = answer(module, state, (1,), np.r_[np.zeros(300), U] * 2 - 0.4)[:, 0]
    assert shifted.drive(U, DT) == pytest.approx(expected[300:] - expected[299], abs=5e-6)


# Keras writes a GRU layer as a loop over time, in this form, and an LSTM layer as one operator.
LOOP = """
<ir_version: 8, opset_import: ["" : 15]>
keras (float[batch, 1, 1] u, float[batch, 2] h) => (float[batch, 1] q, float[batch, 2] h_next)
<int64 trips = {%d}, float[1, 2] w = {0.7, -0.4}, float[2, 2] r = {0.5, 0.2, -0.3, 0.6},
 float[2, 1] head = {1.0, 0.5}, int64 last = {-1}, int64 first = {0}>
{
    going = Equal(trips, trips)
    h_next, sequence = Loop(trips, going, h) <body = step (int64 i, bool on, float[batch, 2] old)
        => (bool again, float[batch, 2] new, float[batch, 2] shown) <float one = {1}> {
        sample = Gather(u, first)
        pushed = MatMul(sample, w)
        fed = MatMul(old, r)
        total = Add(pushed, fed)
        update = Sigmoid(total)
        candidate = Tanh(total)
        rest = Sub(one, update)
        kept = Mul(update, old)
        added = Mul(rest, candidate)
        new = Add(kept, added)
        shown = Identity(new)
        again = Identity(on)
    }>
    output = Gather(sequence, last)
    q = MatMul(output, head)
}
"""


@pytest.mark.parametrize("trips", [1, 2])
def test_a_loop_is_compiled_only_if_it_runs_once(trips, tmp_path):
    onnx.save(onnx.parser.parse_model(LOOP % trips), tmp_path / "m.onnx")
    flame = romflame.load_flame(KEYS | {"path": tmp_path / "m.onnx", "state": {"h": "h_next"}})
    h, expected = np.zeros(2), []
    for sample in U.repeat(trips):
        total = sample * np.array([0.7, -0.4]) + h @ [[0.5, 0.2], [-0.3, 0.6]]
        h += (np.tanh(total) - h) / (1 + np.exp(total))
        expected.append(h @ [1, 0.5])
    assert flame.drive(U, DT) == pytest.approx(expected[trips - 1 :: trips], abs=2e-6)
    assert flame.kernel(DT).compiled == (trips == 1)


class Lags(nn.Module):
    """Eight equal lags in series, which is one pole eight times over, and then a saturation."""

    share = 0.2

    def forward(self, u, h):
        h = h + self.share * (torch.cat([u, h[:, :-1]], 1) - h)
        return 0.2 * torch.tanh(2.5 * h[:, -1:]), h


@pytest.fixture(scope="module")
def lags(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("lags") / "m.onnx", Lags(), zeros(1, 8))


@pytest.mark.parametrize(("compiled", "error"), [(True, 1e-5), (False, 3e-4)])
def test_the_transfer_function_is_that_of_the_difference_equation(lags, compiled, error):
    flame = romflame.load_flame(lags | {"compiled": compiled})
    s = 2j * np.pi * np.linspace(0, 700, 15) + np.array([[-300], [0], [200]])
    z = np.exp(s * DT)
    assert flame.transfer(s) == pytest.approx(0.5 * z * (0.2 / (z - 0.8)) ** 8, abs=error)
    # The gain of a sampled system repeats every 1/dt. That of the flame must not.
    assert abs(flame.transfer(2j * np.pi * np.linspace(5e3, 5e4, 500))).max() < 1e-3


def test_run_modes_and_cycles_agree(lags):
    case = burner(lags | {"output_scale": -3.0})
    run, modes, cycles = romflame.run(case), romflame.modes(case), romflame.cycles(case)
    leader = max(modes.modes, key=lambda mode: mode.growth_rate)
    assert stepped(case) == pytest.approx(
        leader.growth_rate + 2j * np.pi * leader.frequency, abs=0.1
    )
    assert (run.state, run.flames["burner"].path) == ("limit_cycle", "compiled")
    assert cycles.cycles[0].frequency == pytest.approx(run.frequency, rel=1e-4)
    assert cycles.cycles[0].amplitude == pytest.approx(run.amplitude, rel=2e-3)


def test_sweeps_and_the_stepper(lags):
    vary = {"flames.model.output_scale": [0.01, -3.0]}
    points = romflame.sweep(burner(lags), vary, workers=1).points
    assert [point.state for point in points] == ["stable", "limit_cycle"]
    stepper, time = romflame.FlameStepper(lags, 3.3e-5), np.arange(1, 1500) * 3.3e-5
    q = np.array([stepper.advance(u) for u in 0.01 * np.cos(2 * np.pi * 150 * time)])
    z = np.exp(2j * np.pi * 150 * DT)
    expected = 0.005 * z * (0.2 / (z - 0.8)) ** 8 * np.exp(2j * np.pi * 150 * time)
    assert q[-300:] == pytest.approx(expected.real[-300:], abs=2e-6)


def test_a_coarse_step_makes_no_lines_between_the_harmonics():
    """They would make a limit cycle look quasi-periodic."""
    flame = RecurrentFlame(lambda u, h: (np.tanh(8 * h[0]), np.array([u])), 1e-3, 1)
    time = np.arange(3000) * 2e-4
    lines = abs(np.fft.rfft(flame.drive(np.sin(2 * np.pi * 70 * time), 2e-4)[500:]))
    own = abs(np.fft.rfft(flame.drive(np.sin(2 * np.pi * 70 * time[::5]), 1e-3)[100:]))
    between = np.arange(len(own)) % 35 > 0
    assert own[between].max() > 0.05 * own[35]
    assert lines[: len(own)][between].max() < 1e-3 * lines[35]
    assert lines[35] == pytest.approx(5 * own[35], rel=0.01)


def test_a_flame_must_come_to_rest():
    def traits(step):
        return RecurrentFlame(step, 1e-3, 1).traits

    for step, words in (
        (lambda u, h: (h[0], h + 1e-3 + u), "still moves"),
        (lambda u, h: (h[0], 1.1 * h + u), "disturbance grows"),
    ):
        with pytest.raises(romflame.InputError, match=words):
            traits(step)
    latching = traits(lambda u, h: (h[0], 0.5 * h + (h > 0.5) + u))
    assert "has not returned to rest" in latching.caveats[0]
    counter = RecurrentFlame(lambda u, h: (h[0], np.array([0.5 * h[0] + u, h[1] + 1])), 1e-3, 2)
    assert not counter.traits.caveats
    assert counter.transfer(np.zeros(1, complex)) == pytest.approx(2)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"state": None}, r'state = \{ INPUT = "OUTPUT" \}; the outputs are q, h_next'),
        ({"state": {"hh": "h_next"}}, "no input is named 'hh'; did you mean 'h'"),
        ({"state": {"h": "h_new"}}, "no output is named 'h_new'"),
        ({"state": {"h": "q"}}, "to have the shape of the input 'h'"),
        ({"state": {"u": "q"}}, "to take one sample of u"),
        ({"order": "oldest_first"}, "order: a network with a `state` takes no history"),
        ({"dt": None}, "give `dt`"),
        ({"dt": 0.1, "band": "none"}, "expected a dt in s"),
        ({"band": 7000}, "Nyquist"),
    ],
)
def test_slips_in_the_keys(lags, keys, words):
    with pytest.raises(romflame.InputError, match=words):
        romflame.load_flame(lags | keys)


class TwoArguments(Flame):
    def forward(self, u, h, c):
        q, (h, c) = super().forward(u, (h, c))
        return q, h, c


def test_export_takes_states_as_arguments_and_explains_slips(tmp_path):
    def export(module, **keys):
        return romflame.export(module, tmp_path / "m.onnx", dt=DT, band=700, **keys)

    module, state = TwoArguments(nn.LSTMCell(1, 4), 4), (zeros(1, 4), zeros(1, 4))
    for keys, words in (
        ({}, "or else `state`"),
        ({"state": state, "taps": 5}, "or else `state`"),
        ({"state": 4}, "such as torch.zeros"),
        ({"state": (zeros(1, 5), zeros(1, 5))}, "and its state to q and the next state"),
    ):
        with pytest.raises(romflame.InputError, match=words):
            export(module, **keys)
    assert not list(tmp_path.iterdir())
    expected = answer(lambda u, both: Flame.forward(module, u, both), state, (1,))
    assert romflame.load_flame(export(module, state=state)).drive(U, DT) == pytest.approx(
        expected, abs=2e-6
    )
