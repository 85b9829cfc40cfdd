"""The flame type `ensemble`."""

from typing import Annotated, Any, ClassVar

from pydantic import Field

from romflame import InputError, InputPath
from romflame.errors import located
from romflame.flame import FlameModel, Loader, MeanFlame
from romflame_plugins.flames.networks import Onnx


class Ensemble(Onnx):
    """Several flame models, which run as their mean or as the one `member` (counted from 0).

    They are the outputs of the ONNX file at `path`, or else a list of `members`.
    """

    path: InputPath | None = None  # type: ignore[assignment]
    members: Annotated[tuple[Any, ...], Field(min_length=1)] | None = None
    """Each the name of another flame of the case, a table with a `type`, or a flame object."""

    outputs_are_members: ClassVar[bool] = True

    def load(self, loader: Loader) -> FlameModel:
        if (self.path is None) == (self.members is None):
            found = "neither" if self.path is None else "both"
            raise InputError(f"expected one of path and members, found {found}")
        if self.members is None:
            return super().load(loader)
        if others := self.model_fields_set - {"members", "member"}:
            raise InputError(f"{others.pop()}: applies to a file, so give it to each member")
        models: list[FlameModel] = []
        for position, description in enumerate(self.members):
            with located(f"members.{position}"):
                models += loader.flame(description).members
        if self.member is None:
            return MeanFlame(tuple(models))
        if self.member >= len(models):
            raise InputError(f"member: expected 0 to {len(models) - 1}, found {self.member}")
        return models[self.member]
