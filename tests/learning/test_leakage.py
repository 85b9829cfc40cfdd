import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import romflame
from records import DELAY, DT, delayed, forcing, linear_fit, transfer_error
from rigs import burner
from romflame import InputError
from romflame.learning import Fitted, Trainer, Windows, best_similarities, network_graph

RECORDS = [delayed(0), delayed(1)]


class LeastSquares(Trainer):
    """A third party's trainer, which knows nothing of bands or of leakage."""

    def fit(self, task):
        taps = np.linalg.lstsq(task.train.histories(), task.train.targets, rcond=1e-4)[0]
        return Fitted(network_graph(taps[:, None]))


def registry_with(trainer):
    class Plugin:
        @romflame.hookimpl
        def romflame_trainers(self):
            return {"own": trainer}

    registry = romflame.Registry()
    registry.add("test", Plugin())
    return registry


def with_trainer(trainer, records=RECORDS, **tables):
    table = {"trainer": "own", "model": {"history": 0.008}, "records": records, **tables}
    return romflame.train(table, registry=registry_with(trainer))


def windows(u, ends, taps, starts=(0,)):
    u = np.float32(u)
    return Windows(u, u, np.array(ends), taps, DT, np.array(starts), np.zeros(len(starts), bool))


@pytest.mark.parametrize("noise", [0, 0.1])
def test_similarity_is_that_of_a_search_through_the_raw_windows(noise):
    u = RECORDS[0]["u"] + noise * np.random.default_rng(0).normal(size=10_000)
    every = np.array([u[end - 79 : end + 1] for end in range(79, 10_000)])
    every /= np.linalg.norm(every, axis=1, keepdims=True)
    exact = (every[9000:] @ every[:5000].T).max(axis=1)
    found = best_similarities(windows(u, range(9079, 10_000), 80), windows(u, range(79, 5079), 80))
    assert found == pytest.approx(exact, abs=2e-3)


def test_a_trainer_gets_whole_windows_of_one_record_and_nothing_held_out():
    tasks = []

    class Keeper(LeastSquares):
        def fit(self, task):
            tasks.append(task)
            return super().fit(task)

    result = with_trainer(Keeper, model={"history": 0.008, "dt": DT})
    train, validation = tasks[0].train, tasks[0].validation
    assert result.windows == {"train": 11_042, "validation": 2642, "test": 2842, "reference": 2842}
    for record, own in zip(RECORDS, np.split(train.histories(), 2), strict=True):
        assert own[0] == pytest.approx(record["u"][79::-1], abs=1e-6)
        assert own[-1] == pytest.approx(record["u"][5599:5519:-1], abs=1e-6)
    assert not train.u[5600:10_000].any()
    assert not validation.u[7000:10_000].any()
    assert not validation.q[7000:10_000].any()


def test_held_out_data_has_no_say_in_means_band_history_or_weights():
    record = delayed(dt=2e-5)
    raw = {"u": 3 + 3 * record["u"], "q": 9 + 9 * record["q"], "dt": 2e-5}
    other = raw | {"u": raw["u"].copy(), "q": raw["q"].copy()}
    other["u"][28_000:] += 1 + np.sin(0.3 * np.arange(22_000))
    other["q"][28_000:] *= 2
    first, second, unfinished = (
        romflame.train({"trainer": "fir", "model": {"final_fit": final}, "records": [each]})
        for each, final in ((raw, True), (other, True), (other, False))
    )
    assert (first.band, first.history) == (second.band, second.history)
    assert first.losses["train"] == pytest.approx(second.losses["train"], rel=1e-3)
    assert second.losses == unfinished.losses
    assert transfer_error(unfinished.flame) < 0.02 < transfer_error(second.flame)
    assert (second.final_fit, unfinished.final_fit) == (True, False)
    assert "fitted again to all sets" in second.headline()


def test_the_final_fit_gets_every_window_but_those_that_the_user_set_aside():
    given = []

    class Refitting(LeastSquares):
        def fit(self, task):
            first = super().fit(task)
            return Fitted(first.graph, final_fit=lambda every: given.append(every) or first)

    records = [RECORDS[0], RECORDS[1] | {"set": "test"}, delayed(2, duration=0.03)]
    with_trainer(Refitting, records, model={"history": 0.008, "dt": DT})
    assert np.bincount(given[0].records).tolist() == [10_000 - 79, 0, 300 - 79]
    assert not given[0].u[10_000:20_000].any()


def test_a_final_fit_that_diverges_is_not_saved():
    class Diverging(LeastSquares):
        def fit(self, task):
            wild = Fitted(network_graph(np.ones((task.train.taps, 1))))
            return Fitted(super().fit(task).graph, final_fit=lambda every: wild)

    result = with_trainer(Diverging)
    assert not result.final_fit
    assert any("the model from before it is saved" in text for text in result.warnings)
    assert transfer_error(result.flame) < 0.05


def test_blocks_pass_with_any_trainer():
    result = with_trainer(LeastSquares)
    assert result.leakage.passed
    assert not any(result.leakage.shared_samples.values())
    assert np.ptp(list(result.leakage.similarity.values())) < 0.02
    assert not result.failures
    assert transfer_error(result.flame) < 0.05


def test_shuffling_fails_with_any_trainer_and_every_run_says_so():
    result = with_trainer(LeastSquares, split={"policy": "shuffled"})
    similarity = result.leakage.similarity
    assert not result.leakage.passed
    assert 1 - similarity["test"] < (1 - similarity["reference"]) / 3
    assert result.leakage.shared_samples["train/reference"] == 0
    assert any("far more like" in text for text in result.failures)
    run = romflame.run(burner(result.flame, run={"duration": 0.05}))
    assert any("failed its leakage check" in text for text in run.warnings)


def test_a_gap_between_test_and_reference_loss_alone_does_not_fail():
    record = delayed()
    record["q"][8500:] += 0.1 * np.random.default_rng(0).normal(size=1500)
    leakage = linear_fit(record).leakage
    assert leakage.loss_gap > 10
    assert leakage.passed


@pytest.mark.parametrize(
    "copy",
    [
        RECORDS[0],
        RECORDS[0] | {"skip": 0.3001},
        {"u": 4 + 4 * RECORDS[0]["u"], "q": 7 + 7 * RECORDS[0]["q"], "dt": DT},
        delayed(0, dt=3e-5, duration=0.5, skip=0.1234),
    ],
    ids=["whole", "part", "raw", "other rate"],
)
def test_the_same_record_twice_fails(copy):
    result = linear_fit(RECORDS[0], RECORDS[1], copy)
    assert result.leakage.duplicates == ((0, 2),)
    assert "hold the same data" in result.failures[-1]


def test_one_forcing_at_two_amplitudes_is_no_copy():
    assert linear_fit(delayed(rms=0.1), delayed(rms=0.2)).leakage.passed


TIME = np.arange(6000) * DT


@pytest.mark.parametrize(
    "u",
    [
        lambda t: 0.3 * np.sin(2 * np.pi * 131 * t),
        lambda t: 0.3 * np.sin(2 * np.pi * (40 + 250 * t) * t),
        lambda t: sum(0.05 * np.cos(2 * np.pi * 10 * k * t + k * k) for k in range(1, 40)),
    ],
    ids=["sine", "sweep", "multisine"],
)
def test_periodic_forcing_is_named_and_raises_no_alarm(u):
    record = {"u": u(TIME), "q": 0.8 * u(TIME - DELAY), "dt": DT}
    for records in ([record], [record, RECORDS[0]]):
        result = linear_fit(*records)
        assert (result.leakage.passed, result.leakage.periodic) == (True, (0,))
        assert any("periodic" in text for text in result.warnings)
    assert not linear_fit(record, split={"policy": "shuffled"}).leakage.passed


def test_sines_of_nearly_one_frequency_are_no_copies():
    sines = [0.3 * np.sin(2 * np.pi * f * TIME) for f in (100, 100.5)]
    assert linear_fit(*({"u": u, "q": u, "dt": DT} for u in sines)).leakage.passed


def test_held_out_forcing_that_was_trained_on_fails_without_any_shared_sample():
    u, time = forcing(5), np.arange(2500) * DT
    again = {"u": 0.5 * u(time), "q": 0.4 * u(time - DELAY), "dt": DT, "set": "test"}
    result = linear_fit(delayed(5), again)
    assert not any(result.leakage.shared_samples.values())
    assert "The test set of record 1 is far more like" in result.failures[0]


def test_a_held_out_record_of_slower_forcing_is_no_leak():
    u, time = forcing(7), np.arange(5000) * DT / 4
    slow = {"u": u(time), "q": 0.8 * u(time - DELAY / 4), "dt": DT, "set": "test"}
    assert linear_fit(RECORDS[0], slow).leakage.passed


@pytest.mark.parametrize("seed", range(12))
def test_short_clean_records_raise_no_alarm(seed):
    random = np.random.default_rng(seed)
    steps = random.choice([-0.2, 0.2], 200).repeat(20)
    binary = np.convolve(steps, np.exp(-np.arange(30) / 6) / 6)
    u = (binary if seed % 2 else delayed(seed)["u"])[: 4000 if seed > 5 else 800]
    assert linear_fit({"u": u, "q": np.roll(u, 30), "dt": DT}, history=0.006).leakage.passed


FLAME = romflame.HistoryFlame.fir(0.8 * np.eye(80)[30], DT)


def test_the_audit_of_a_users_shuffled_rows_fails(tmp_path):
    order = np.random.default_rng(0).permutation(10_000) + 1
    np.savetxt(tmp_path / "train.csv", order[:7000], "%d")
    np.savetxt(tmp_path / "test.csv", order[None, 7000:], "%d", ",")
    rows = {name: tmp_path / f"{name}.csv" for name in ("train", "test")}
    result = romflame.validate(FLAME, [RECORDS[0] | {"rows": rows, "row_offset": -1}])
    assert result.leakage.similarity["test"] > 0.98
    assert len(result.failures) == 2
    with pytest.raises(InputError, match=r"rows\.t.*entry.*row_offset = -1"):
        romflame.validate(FLAME, [RECORDS[0] | {"rows": rows}])


@pytest.mark.parametrize(("gap", "shared"), [(79, 0), (78, 1), (0, 79)])
def test_the_audit_counts_shared_samples_exactly(gap, shared):
    rows = {"train": np.arange(7000), "test": np.arange(7000 + gap, 10_000)}
    leakage = romflame.validate(FLAME, [RECORDS[0] | {"rows": rows}]).leakage
    assert leakage.shared_samples == {"train/test": shared}
    assert len(leakage.findings) == bool(shared)


@given(block=st.integers(5, 200), seed=st.integers(0, 1000))
def test_resampling_draws_runs_of_windows_within_each_record(block, seed):
    ends = np.concatenate([np.arange(9, 700), np.arange(1009, 1300)])
    drawn = windows(np.zeros(2000), ends, 10, (0, 1000)).resampled(
        (block - 0.5) * DT, np.random.default_rng(seed)
    )
    assert np.isin(drawn.ends, ends).all()
    assert np.bincount(drawn.records).tolist() == [691, 291]
    steps = np.diff(np.bincount(drawn.ends, minlength=2000)[ends])
    assert abs(steps).sum() <= 2 * (len(ends) / block + 4)


@pytest.mark.parametrize("taps", [np.zeros((3, 1)), np.full((53, 1), np.nan)])
def test_a_trainers_unusable_graph_is_explained(taps):
    class Faulty(Trainer):
        def fit(self, task):
            return Fitted(network_graph(taps))

    with pytest.raises(InputError, match="the trainer 'own': expected a graph from `u_history`"):
        with_trainer(Faulty, model={"history": 53e-4, "dt": DT})
