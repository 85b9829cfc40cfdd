"""The `[acoustics]` table: which kind of acoustics a case has, and the switches they all share."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from romflame.io import DataFile
from romflame.settings import NonNegative, Positive, Settings

# Names become keys of --set, and variables in HDF5, so dots and slashes are left out.
Name = Annotated[str, Field(pattern=r"^[^./]+$")]

WallLoss = bool | NonNegative
"""Whether walls have Kirchhoff's visco-thermal loss, or a factor on it."""


Expansion = Literal["sudden", "lossless"]
"""Whether a flow that meets a wider duct keeps its momentum, or its total pressure."""


def with_from_key(table: Any) -> Any:
    """Python reserves the word `from`, so that key may be given as `from_`."""
    if not (isinstance(table, dict) and "from_" in table):
        return table
    return {"from": table["from_"]} | {key: table[key] for key in table if key != "from_"}


class Switches(Settings):
    damping: float = 0.0
    """A measured damping rate that is added to every mode, in 1/s of amplitude."""
    flame_response: bool = True
    """If false, flames heat the gas but do not respond."""


class Ducts(Switches):
    """The `[acoustics]` table of a combustor that is made of `elements` and `branches`."""

    type: Literal["ducts"] = "ducts"
    cold: bool = False
    """If true, nothing burns and no heat is added."""
    wall_loss: WallLoss = False
    """Whether the walls of all ducts have Kirchhoff's visco-thermal loss, or a factor on it."""
    expansion: Expansion = "sudden"
    """A sudden expansion keeps momentum and loses pressure. A lossless one is isentropic."""


class Imported(DataFile, Switches):
    """Acoustics that another tool has worked out."""

    inputs: Annotated[tuple[str, ...], Field(min_length=1)]
    """The name of the flame model at each flame."""
    outputs: tuple[str, ...]
    """A name for each flame's u, and then for each probe."""

    @model_validator(mode="after")
    def _an_output_for_each_flame(self) -> Self:
        if len(self.outputs) < len(self.inputs):
            raise ValueError(
                f"expected outputs to start with a name for the u of each of the "
                f"{len(self.inputs)} inputs, found {len(self.outputs)} names"
            )
        return self


class StateSpaceFile(Imported):
    """E x' = A x + B q and (u, probes) = C x + D q, in continuous time in s."""

    type: Literal["state_space"] = "state_space"
    transposed: bool | None = None
    """Whether every matrix is stored transposed, as MATLAB's h5write leaves it."""


class ModeTable(Imported):
    """A row per mode: its frequency, its damping, and its pressure ψ at each of the `outputs`.

    p' = Σ ψ η, where η'' + 2 α η' + (ω² + α²) η = (γ - 1)/volume × Σ ψ dQ'/dt over the flames.
    Each flame's velocity follows from ρ du'/dt = -∂p'/∂x.
    """

    type: Literal["mode_table"] = "mode_table"
    volume: Positive | None = None
    """∫ψ² dV in m³, unless the table has a column for it."""
    power: Positive | tuple[Positive, ...]
    """Q̄ of each flame, in W."""
    mass_flux: Positive | tuple[Positive, ...]
    """ρ̄ ū where each flame's u is taken, in kg/(m² s)."""
    effective_length: Positive | tuple[Positive, ...] | None = None
    """Of burners fed by a silent plenum, for ∂ψ/∂x = ψ/length, unless the table has gradients."""


def _type_of(table: Any) -> Any:
    return (
        table.get("type", "ducts") if isinstance(table, Mapping) else getattr(table, "type", None)
    )


AnyAcoustics = Annotated[
    Annotated[Ducts, Tag("ducts")]
    | Annotated[StateSpaceFile, Tag("state_space")]
    | Annotated[ModeTable, Tag("mode_table")],
    Discriminator(_type_of),
]
