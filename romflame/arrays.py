"""Short names for the types that signatures use most."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.floating[Any]]
Complexes = NDArray[np.complexfloating[Any, Any]]
Flags = NDArray[np.bool]
Integers = NDArray[np.integer[Any]]

Progress = Callable[[float, float], None]
"""Told how much of a long job is done, and how much there is, in the job's own measure."""
