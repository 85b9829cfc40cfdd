import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

import rigs
import romflame
from records import BAND, DELAY, DT, delayed, linear_fit, transfer_error
from rigs import SATURATING, burner
from romflame import InputError
from romflame.learning import Windows
from romflame_plugins.trainers.networks.students import Students
from romflame_plugins.trainers.networks.teacher_training import Sequences
from romflame_plugins.trainers.networks.teachers import Teachers


def saturating(u):
    return 0.3 * np.tanh(u / 0.3)


def network(records, trainer="mlp", **keys):
    model = {"history": 0.008, "effort": 0.1} | keys
    return romflame.train({"trainer": trainer, "model": model, "records": records})


@pytest.fixture(scope="module")
def trained():
    records = romflame.force(SATURATING, amplitude=[0.2, 1.0, 2.0], band=600, duration=0.6, dt=DT)
    return romflame.train({"model": {"effort": 0.4}, "records": records})


def test_the_default_network_has_the_true_flames_limit_cycle(trained):
    true, got = (romflame.run(burner(flame)) for flame in (SATURATING, trained.flame))
    assert (got.state, got.flames["burner"].path) == ("limit_cycle", "compiled")
    assert got.frequency == pytest.approx(true.frequency, rel=1e-3)
    assert got.amplitude == pytest.approx(true.amplitude, rel=0.01)
    assert got.harmonics["q"][2] == pytest.approx(true.harmonics["q"][2], rel=0.1)
    assert got.growth_rate == pytest.approx(true.growth_rate, rel=0.1)


def test_a_stable_rig_stays_stable(trained):
    for flame in (SATURATING, trained.flame):
        assert romflame.run(burner(flame, inlet=0.3, outlet=-0.3)).state == "stable"


def test_the_file_runs_alone_is_zero_at_rest_and_ignores_what_is_outside_the_band(trained):
    session = onnxruntime.InferenceSession(trained.model)
    lags = np.arange(trained.taps) * trained.dt
    phases = np.linspace(0, 2 * np.pi, 16)[:, None]

    def peak(frequency, amplitude=0.2):
        histories = np.float32(amplitude * np.cos(2 * np.pi * frequency * lags + phases))
        return abs(session.run(["q"], {"u_history": histories})[0]).max()

    assert peak(0, amplitude=0) < 1e-6
    assert peak(2000) < 0.02 * peak(50)
    assert trained.losses["test"] < trained.baseline.losses["test"] / 100


def test_the_kinematic_flame_is_learnt_far_better_than_by_a_filter():
    flame = {"type": "g_equation"}
    records = romflame.force(flame, amplitude=[0.3, 0.7], band=400, duration=1)
    result = romflame.train(
        {"model": {"effort": 0.25}, "records": records, "compare": {"flame": flame}}
    )
    assert result.losses["test"] < result.baseline.losses["test"] / 20
    assert result.describing.comparison_error < 0.05


def test_raw_records_whose_mean_shifts_with_the_forcing_keep_their_linear_gain():
    records = [delayed(i, 0.6, rms=rms, law=lambda u: u + u**2) for i, rms in enumerate((0.1, 0.2))]
    raw = [each | {"u": 2 + 2 * each["u"], "q": 5 + 5 * each["q"]} for each in records]
    result = network(raw, effort=0.15)
    assert result.r2["test"] > 0.998
    assert transfer_error(result.flame, gain=1) < 0.06


@pytest.mark.parametrize("seed", range(3))
def test_on_short_noisy_data_the_network_is_no_worse_than_the_filter(seed):
    record = delayed(seed, duration=0.2)
    record["q"] += 0.1 * delayed(seed + 10, duration=0.2, rms=1)["u"]
    result = network([record], effort=0.05)
    assert result.losses["test"] <= 1.001 * result.baseline.losses["test"]
    assert "dropped the network" in result.headline()
    assert "dropped the network" in romflame.run(rigs.burner(result.flame)).headline()


@pytest.mark.parametrize("keys", [{"effort": 0.03}, {"preset": "paper", "epochs": 1, "effort": 1}])
def test_a_seed_repeats_and_torch_is_left_as_it_was(keys):
    records = [delayed(duration=0.15, law=saturating)]
    before = torch.get_rng_state(), torch.get_num_threads()
    first, again, other = (network(records, **keys, seed=seed) for seed in (1, 1, 2))
    assert first.model == again.model
    assert first.losses != other.losses
    assert torch.equal(before[0], torch.get_rng_state())
    assert before[1] == torch.get_num_threads()


def test_the_written_out_gradient_of_the_teachers_is_right():
    random, u = np.random.default_rng(0), np.float32(delayed(duration=0.1)["u"])
    windows = Windows(
        u, u, np.arange(39, 1000), 40, DT, np.array([0, 500]), np.array([True, False])
    )
    teachers = Teachers(windows, BAND, random.normal(size=(2, 40)))
    sequences = Sequences(teachers, [windows] * 2, np.array([u, u]))
    weights = [*teachers.initial(random), np.zeros((2, 1, 2), np.float32)]
    weights[1][:, 0] = 0.3 * random.normal(size=weights[1][:, 0].shape)
    lasts = np.array([[300, 530, 900], [200, 400, 800]])
    errors, _, gradient = sequences.errors(weights, lasts)
    factors = random.normal(size=errors.shape)
    for i, found in enumerate(gradient(factors)):
        step = np.float32(2e-4 * np.sign(found) * random.random(found.shape))
        moved = (
            [w + sign * step * 1 if j == i else w for j, w in enumerate(weights)]
            for sign in (1, -1)
        )
        up, down = (np.sum(factors * sequences.errors(each, lasts)[0]) for each in moved)
        assert np.sum(found * step) == pytest.approx((up - down) / 2, rel=5e-3)


def test_the_written_out_gradient_of_the_students_is_torchs():
    random = np.random.default_rng(0)
    students = Students(2, [5, 7, 4], random)
    features, factors = (random.standard_normal(shape, np.float32) for shape in ((9, 5), (2, 9)))
    *layers, readout = weights = [
        torch.tensor(each, requires_grad=True) for each in (*students.layers, students.readout)
    ]

    def network(inputs):
        units = inputs = inputs.expand(2, -1, -1)
        for layer in layers:
            units = torch.tanh(units @ layer[:, :-1] + layer[:, -1:])
        return (torch.cat([inputs, units], dim=2) @ readout)[..., 0]

    expected = network(torch.tensor(features)) - network(torch.zeros(1, 5))
    (expected * torch.tensor(factors)).sum().backward()
    q, gradient = students(features)
    assert q == pytest.approx(expected.detach().numpy(), abs=1e-6)
    for found, weight in zip(gradient(factors), weights, strict=True):
        assert found == pytest.approx(weight.grad.numpy(), abs=1e-5)


def test_no_recipe_asks_torch_for_eigenvectors_which_apples_gpus_lack(monkeypatch):
    monkeypatch.delattr(torch.linalg, "eigh")
    records = [delayed(duration=0.3, law=saturating)]
    assert network(records, effort=0.03).facts["share_of_network"] > 0
    assert romflame.train({"model": {"preset": "paper", "epochs": 1}, "records": records}).model


def test_a_database_of_short_sines_gives_the_true_cycle():
    true = romflame.run(burner(SATURATING))
    frequencies = np.arange(60, 460, 30)
    sines = romflame.force(
        SATURATING, frequencies, [0.05, 0.4, 0.9, 1.5, 2.2], duration=0.05, dt=DT
    )
    result = romflame.train({"model": {"history": 0.012, "effort": 0.3}, "records": sines})
    assert result.leakage.passed
    assert list(result.windows) == ["train", "validation", "test", "reference"]
    got = romflame.run(burner(result.flame))
    assert got.amplitude == pytest.approx(true.amplitude, rel=0.03)


@pytest.mark.parametrize("preset", ["paper", "paper_dropout"])
def test_the_presets_are_the_papers_network(preset):
    model = {"preset": preset, "epochs": 3}
    result = romflame.train({"model": model, "records": [delayed(duration=0.25)]})
    shapes = [tuple(each.dims) for each in onnx.load_from_string(result.model).graph.initializer]
    assert (result.taps, result.dt) == (667, 15e-6)
    assert {(1, 667, 73), (1, 73, 36), (1, 36, 1)} < set(shapes)
    assert result.r2["train"] > 0.8


def test_the_filter_finds_a_known_delay():
    result = linear_fit(delayed())
    assert transfer_error(result.flame) < 0.005
    assert result.flame.traits.linear
    assert result.describing.gain_outside_band < result.describing.gain_inside_band


def test_the_spread_of_bootstrapped_filters_is_that_between_independent_records():
    def noisy(seed):
        record = delayed(seed, duration=1.5, dt=2e-4)
        random = np.random.default_rng(seed)
        record["q"] += np.convolve(random.normal(size=7500), np.ones(4) / 15, "same")
        return record

    s = 2j * np.pi * np.linspace(30, 0.8 * BAND, 12)
    truth = 0.8 * np.exp(-s * DELAY)
    errors = [linear_fit(noisy(seed)).flame.transfer(s) - truth for seed in range(8)]
    model = {"history": 0.008, "member": "fir", "members": 24}
    ensemble = romflame.train({"trainer": "bootstrap", "model": model, "records": [noisy(9)]})
    spread = np.var([member.transfer(s) for member in ensemble.flame.members], axis=0, ddof=1)
    assert (ensemble.members, ensemble.leakage.passed) == (24, True)
    assert np.sqrt(spread.mean()) == pytest.approx(np.sqrt(np.mean(np.abs(errors) ** 2)), rel=0.3)


def test_bootstrapped_networks_differ_and_each_runs_compiled():
    result = network([delayed(law=saturating)], "bootstrap", members=18, effort=0.04, layers=[16])
    gains = [romflame.response(each, 100, 0.4).points[0].gain for each in result.flame.members]
    angle = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    true = 2 * np.mean(saturating(0.4 * np.sin(angle)) * np.sin(angle)) / 0.4
    assert len(set(gains)) == 18
    assert np.mean(gains) == pytest.approx(true, rel=0.03)
    assert result.flame_report.path == "compiled"


@pytest.mark.parametrize(
    ("trainer", "keys", "words"),
    [
        ("mlp", {"device": "cuda:99"}, "model.device: torch cannot compute on 'cuda:99'"),
        ("mlp", {"device": "abacus"}, "model.device"),
        ("mlp", {"epochs": 3}, "only to a preset"),
        ("mlp", {"dt": 1e-3}, "model.dt: expected at most"),
        ("mlp", {"band": 6000}, "lower model.band"),
        ("mlp", {"history": 10}, "model.history: expected"),
        ("fir", {}, "model.effort: unknown key"),
        ("bootstrap", {"block": 0.004}, "more than the history"),
        ("bootstrap", {"member": "fir"}, "`effort` applies to networks"),
        ("mpl", {}, "did you mean 'mlp'"),
    ],
)
def test_keys_that_cannot_work_are_refused(trainer, keys, words):
    with pytest.raises(InputError, match=words):
        network([delayed(duration=0.3)], trainer, **keys)


def test_without_torch_networks_train_and_presets_name_the_install_command(tmp_path):
    np.savez(tmp_path / "record.npz", **delayed(duration=0.3, law=saturating))
    script = """
import sys; sys.modules["torch"] = None
import romflame, romflame.cli
assert not romflame.plugins().problems
print(romflame.train("record.npz", {"model.effort": 0.03}).facts["share_of_network"])
romflame.cli.main(["train", "record.npz", "--set", "model.preset=paper"])
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (2, "1.0\n"), done.stderr
    assert 'pip install "romflame[train]"' in done.stderr
