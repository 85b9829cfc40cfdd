"""A combustor in motion: its time step, its state, and the record of what it has done."""

from math import ceil
from typing import NamedTuple

import numpy as np

from romflame.arrays import Complexes, Progress, Reals
from romflame.case.combustor import Combustor
from romflame.errors import InputError
from romflame.flame.kernel import Runner
from romflame.signals.spectrum import turns
from romflame.timedomain import loop
from romflame.timedomain.coupling import coupling_at_rest, kernels_of
from romflame.timedomain.recorder import Recorder
from romflame.timedomain.sources import CHUNK, source_chunks, with_ramps
from romflame.timedomain.step_program import compile_step
from romflame.timedomain.time_step import time_step

MOST_STEPS = 1e10
MOST_DELAY_STEPS = 1e6
BLOWN_UP = 1e6
"""The magnitude of u at which a run has diverged."""


class InitialCondition(NamedTuple):
    """An oscillation, as complex amplitudes at t = 0: of signals by number, and of each u."""

    frequency: float
    signals: dict[int, complex]
    u: Complexes


class Simulation:
    def __init__(self, combustor: Combustor, start: InitialCondition | None = None) -> None:
        """At rest, or as if it had long been in the oscillation `start`."""
        self.combustor, self.start = combustor, start
        duration = combustor.case.run.duration or combustor.case.run.max_duration
        self.dt = dt = time_step(combustor)
        acoustics, models, settings = combustor.acoustics, combustor.models, combustor.case.run
        self._check_size(duration)
        inputs = [*acoustics.disturbances, *(tone.signal for tone in acoustics.tones)]
        inputs += acoustics.controls.values()
        self.program = program = compile_step(acoustics, dt, inputs)
        self.kernels = kernels_of(models, dt)
        self.runner = Runner(self.kernels)
        self.loop = loop.Loop(
            program.free,
            program.coupled,
            inputs=np.array([program.histories[signal][0] for signal in inputs], np.uint64),
            ports=program.ports,
            outputs=program.outputs,
            watched=max(len(acoustics.flames), 1),
            handles=self.runner.handles,
            batches=self.runner.batches,
            memory=np.zeros(program.size),
            coupling=coupling_at_rest(program.feedthrough, models, acoustics.flames),
            counts=np.zeros(3, np.int64),
        )
        self.burners = acoustics.burners
        block = max(16, ceil(acoustics.slowest_period / dt), ceil(duration / dt / 2**17))
        watched = max(len(acoustics.flames), self.burners.max(initial=0) + 1)
        self.recorder = Recorder(len(program.outputs), watched, block, CHUNK)
        self.sources = source_chunks(acoustics, settings, dt)
        if settings.ramps:
            self.sources = with_ramps(self.sources, acoustics, settings.ramps, dt)
        self._chunk: Reals = np.zeros((0, 0))
        self.diverged = False
        if start:
            self._set_going(start)

    def _set_going(self, initial: InitialCondition) -> None:
        histories, models = self.program.histories, self.combustor.models
        memories = [ceil(model.traits.memory / self.dt) + 4 for model in models]
        longest = max(*memories, *(count for _, count in histories.values()))
        past = turns(-2 * np.pi * initial.frequency * self.dt, longest + 1)[1:]
        for signal, (place, count) in histories.items():
            wave = initial.signals.get(signal, 0) * past[:count]
            self.loop.memory[place : place + count] = wave.real
        for port, (count, u) in enumerate(zip(memories, initial.u, strict=True)):
            self.runner.drive((u * past[:count]).real[::-1], port)

    def _check_size(self, duration: float) -> None:
        key = "run.duration" if self.combustor.case.run.duration else "run.max_duration"
        if (last := max((r.stop for r in self.combustor.case.run.ramps), default=0)) > duration:
            raise InputError(
                f"{key}: expected at least {last:g} s, at which the last ramp stops, found "
                f"{duration:g}"
            )
        if duration / self.dt > MOST_STEPS:
            raise InputError(
                f"{key}: expected at most {MOST_STEPS * self.dt:.3g} s, which is {MOST_STEPS:.0e} "
                f"steps of {self.dt:.3g} s, found {duration:g}"
            )
        delays = [equation.delay for equation in self.combustor.acoustics.system.equations]
        longest = max(*delays, *(model.traits.memory for model in self.combustor.models), 0, 0)
        if longest / self.dt > MOST_DELAY_STEPS:
            raise InputError(
                f"expected delays and flame memories of at most {MOST_DELAY_STEPS:.0e} steps, "
                f"found {longest:.3g} s in steps of {self.dt:.3g} s; lengths are in m, times in s"
            )

    @property
    def steps(self) -> int:
        return int(self.loop.counts[loop.STEPS])

    @property
    def time(self) -> float:
        return self.steps * self.dt

    @property
    def judged(self) -> int:
        """The output that the verdict is on: the first, or in a ring that of the loudest burner."""
        if len(self.burners) < 2:
            return 0
        recent = self.recorder.end[self.burners, -max(CHUNK, 4 * self.recorder.block) :]
        # By power, since harmonics shift the peaks of the burners unequally.
        powers = np.nan_to_num(recent**2 @ np.hanning(recent.shape[1]))
        return int(self.burners[np.argmax(powers >= 0.996 * powers.max())])

    @property
    def signal(self) -> Reals:
        """The end of that output."""
        return np.asarray(self.recorder.end[self.judged])

    def run_to(
        self, time: float, total: float, limit: float = BLOWN_UP, progress: Progress | None = None
    ) -> None:
        """Step on until `time`, of at most `total`, or until a u passes `limit`."""
        goal = max(1, round(time / self.dt))
        while self.steps < goal and not self.diverged:
            self.advance(goal, limit)
            if progress:
                progress(self.time, total)

    def advance(self, goal: int, limit: float = BLOWN_UP) -> None:
        """Take up to a chunk of steps towards step number `goal`."""
        within = self.steps % CHUNK
        if not within:
            self._chunk = next(self.sources)
        recorder, wanted = self.recorder, min(CHUNK - within, goal - self.steps)
        recorder.reserve(goal)
        taken = loop.take_steps(
            self.loop, self._chunk, within, recorder.buffer, recorder.filled, wanted, limit
        )
        recorder.filled += taken
        self.diverged = taken < wanted

    def acoustic_state(self) -> Reals:
        """The loop's memory, with the places of its histories counted from the present."""
        return np.roll(self.loop.memory, self.steps)
