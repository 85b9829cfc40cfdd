"""A Dask cluster on this computer that has no workers at first, or goes away."""

import logging
import threading

import pytest
from distributed import LocalCluster

import romflame
from rigs import SATURATING, burner
from romflame.studies import cluster

LENGTHS = {"elements.plenum.length": [0.2 + 0.01 * step for step in range(40)]}


@pytest.fixture
def empty(tmp_path):
    """Threads of this process stand for workers, so that none has to import romflame."""
    settings = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with LocalCluster(
        n_workers=0, threads_per_worker=1, processes=False, local_directory=tmp_path, **settings
    ) as started:
        yield started


def test_a_study_says_that_it_waits_for_a_worker_and_goes_on_when_one_joins(empty, caplog):
    joins = threading.Timer(1.0, empty.scale, [1])
    joins.start()
    with caplog.at_level(logging.WARNING, "romflame"):
        swept = romflame.sweep(
            burner(SATURATING), LENGTHS, over="modes", scheduler=empty.scheduler_address
        )
    said = [record.getMessage() for record in caplog.records if record.name == "romflame"]
    assert len(said) == 1
    assert f"dask worker {empty.scheduler_address}" in said[0]
    assert len(swept.points) == 40
    assert not swept.failures


def test_a_scheduler_that_goes_away_costs_no_finished_point(empty, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_TIMEOUT", 1)
    empty.scale(1)
    study = {"over": "modes", "checkpoint": tmp_path / "points.checkpoint"}

    def leave(done, total):
        if done >= 3:
            empty.close()

    with pytest.raises(romflame.InputError, match=r"went away.*points are kept.*repeat"):
        romflame.sweep(
            burner(SATURATING), LENGTHS, scheduler=empty.scheduler_address, progress=leave, **study
        )
    assert 3 <= len(study["checkpoint"].read_text().splitlines()) - 1 < 40
    resumed = romflame.sweep(burner(SATURATING), LENGTHS, workers=1, **study)
    alone = romflame.sweep(burner(SATURATING), LENGTHS, workers=1, over="modes")
    assert resumed.points == alone.points
