"""A trained table model: its ONNX file, with the calibration inside, and what it predicts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from romflame.arrays import Flags, Integers, Reals
from romflame.errors import InputError, located
from romflame.io import ModelInfo, info_in, new_session
from romflame.settings import Settings, validated
from romflame.tabular.columns import Column, scaled_inputs
from romflame.tabular.graphs import outputs
from romflame.tabular.intervals import Calibration

# Rows in one call: few enough for the hidden layers to stay in the cache.
_ROWS = 256


class TargetDetails(Settings):
    """What a model file holds on one target, besides its networks."""

    target: Column
    columns: tuple[Column, ...]
    """The inputs, with the range over which this target was measured."""
    calibration: Calibration


class Estimate(NamedTuple):
    mean: Reals
    std: Reals
    lower: Reals
    upper: Reals
    observation_lower: Reals
    observation_upper: Reals
    outside: Flags

    def at(self, rows: Integers) -> "Estimate":
        return Estimate._make(values[rows] for values in self)


@dataclass(frozen=True, eq=False)
class TableModel:
    info: ModelInfo
    targets: tuple[TargetDetails, ...]
    session: Any

    @classmethod
    def load(cls, content: bytes) -> Self:
        try:
            session = new_session(content)
        except Exception as error:  # onnxruntime's errors share no narrower class
            raise InputError(f"cannot be read as ONNX: {error}") from None
        info = info_in(session.get_modelmeta().custom_metadata_map)
        if info is None or info.kind != "table":
            found = "a flame model, which `response` evaluates" if info else "another ONNX file"
            raise InputError(f"expected a model that romflame trained on a table, found {found}")
        with located("metadata 'romflame'"):
            details = info.details.get("targets")
            return cls(info, validated(tuple[TargetDetails, ...], details, key="details"), session)

    def estimates(self, inputs: Reals, chosen: Sequence[int]) -> list[Estimate]:
        """For each chosen target, at `inputs` [rows, columns]."""
        mean, std = np.empty((2, len(self.targets), len(inputs)))
        for start in range(0, len(inputs), _ROWS):
            rows = slice(start, start + _ROWS)
            members = outputs(self.session, inputs[rows]).transpose(2, 0, 1)
            mean[:, rows], std[:, rows] = members.mean(axis=2), members.std(axis=2, ddof=1)
        return [_estimate(self.targets[at], inputs, mean[at], std[at]) for at in chosen]


def _estimate(details: TargetDetails, inputs: Reals, mean: Reals, std: Reals) -> Estimate:
    near, far = details.calibration.half_widths(scaled_inputs(details.columns, inputs), std)
    beyond = [c.outside(values) for c, values in zip(details.columns, inputs.T, strict=True)]
    return Estimate(mean, std, mean - near, mean + near, mean - far, mean + far, np.any(beyond, 0))
