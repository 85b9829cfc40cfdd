"""What a trainer's graph predicts on windows, before it is loaded as a flame."""

from typing import Any

import numpy as np

from romflame.errors import InputError
from romflame.io import ModelInfo, model_bytes, new_session
from romflame.learning.metrics import Predictor
from romflame.learning.trainer import Fitted
from romflame.learning.windows import Windows


def checked_predictor(fitted: Fitted, windows: Windows) -> Predictor:
    """The mean of the graph's members, as onnxruntime alone gives it."""
    try:
        session = new_session(model_bytes(fitted.graph, ModelInfo()))
        trial = session.run(["q"], {"u_history": windows[[0, -1]].histories()})[0]
        if trial.ndim != 2 or len(trial) != 2 or not np.isfinite(trial).all():
            raise ValueError(f"found {trial!r:.80} for two histories")
    except Exception as error:  # onnx and onnxruntime have a class of their own for each cause
        raise InputError(
            f"expected a graph from `u_history` [batch, {windows.taps}] to a finite `q` [batch, "
            f"members]: {error}"
        ) from error

    def predict(windows: Windows) -> Any:
        answers = (
            session.run(["q"], {"u_history": each.histories()}) for each in windows.batches()
        )
        return np.concatenate([q.mean(axis=1, dtype=float) for (q,) in answers])

    return predict


def rms_error(predict: Predictor, windows: Windows) -> float:
    windows = windows.at_most(5000)
    errors = predict(windows) - windows.targets
    return float(np.sqrt(np.mean((errors - windows.offsets(errors)[windows.records]) ** 2)))
