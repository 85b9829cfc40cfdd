"""A record of bounded size: the start and the end of a run in full, and an envelope of it all."""

import numpy as np

from romflame.arrays import Reals

MOST_SAMPLES = 1 << 21
"""Of each signal; half of them from the start of the run, and half from its end."""
MOST_VALUES = 1 << 24
"""Of all signals together."""


class Recorder:
    def __init__(self, signals: int, watched: int, block: int, chunk: int) -> None:
        """The first `watched` signals get an envelope, with a point for each `block` of steps."""
        self.half = max(min(MOST_SAMPLES, MOST_VALUES // signals) // 2, 4 * chunk)
        self.block = min(block, self.half)
        self._watched, self._chunk = watched, chunk
        self.buffer = np.empty((signals, 2 * chunk))
        self.filled = 0
        self.dropped = 0
        self._peaks: list[Reals] = [np.zeros((watched, 0))]
        self._enveloped = 0

    def reserve(self, steps: int) -> None:
        """Make sure that the buffer has room for a chunk, on the way to `steps` in all."""
        needed, most = self.filled + self._chunk, 3 * self.half
        if needed > most:
            self._extend_envelope()
            self._keep_ends()
        elif needed > self.buffer.shape[1]:
            size = min(max(steps + self._chunk, 2 * needed), most)
            self.buffer, earlier = np.empty((len(self.buffer), size)), self.buffer
            self.buffer[:, : self.filled] = earlier[:, : self.filled]

    def _keep_ends(self) -> None:
        half = self.half
        if self.filled > 2 * half:
            for row in self.buffer:
                row[half : 2 * half] = row[self.filled - half : self.filled]
            self.dropped += self.filled - 2 * half
            self.filled = 2 * half

    def _extend_envelope(self) -> None:
        start = self._enveloped - self.dropped
        blocks = (self.filled - start) // self.block
        part = self.buffer[: self._watched, start : start + blocks * self.block]
        part = part.reshape(self._watched, blocks, self.block)
        self._peaks.append(np.maximum(part.max(axis=2), -part.min(axis=2)))
        self._enveloped += blocks * self.block

    @property
    def beginning(self) -> Reals:
        return self.buffer[:, : self.half if self.dropped else self.filled]

    @property
    def end(self) -> Reals:
        """The last samples that follow each other without a gap."""
        return self.buffer[:, self.half if self.dropped else 0 : self.filled]

    def envelope(self) -> Reals:
        """The largest magnitude in each block: [watched, blocks]."""
        self._extend_envelope()
        return np.hstack(self._peaks)

    def finished(self) -> tuple[Reals, Reals]:
        """The step number of each sample that is kept, and the [signals, samples]."""
        self._extend_envelope()
        self._keep_ends()
        steps = np.arange(self.filled, dtype=float)
        steps[self.half :] += self.dropped
        return steps, self.buffer[:, : self.filled]
