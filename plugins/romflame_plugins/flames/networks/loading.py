"""The flame type `onnx`."""

from dataclasses import replace
from typing import Any

import numpy as np

from romflame import InputError, Positive, Settings
from romflame.errors import located
from romflame.flame import (
    FLOAT32_NOISE,
    DenseNetwork,
    FlameModel,
    HistoryFlame,
    Loader,
    MeanFlame,
    RecurrentFlame,
    Region,
    Traits,
)
from romflame.io import ModelInfo, read_model_info
from romflame.settings import validated
from romflame_plugins.flames.networks.checked import CheckedNetwork, cache_entry, keep, recalled
from romflame_plugins.flames.networks.diagnosis import diagnosis
from romflame_plugins.flames.networks.keys import NetworkKeys
from romflame_plugins.flames.networks.reading import read_model
from romflame_plugins.flames.networks.stateful import checked_cell
from romflame_plugins.flames.networks.windowed import checked_window

_APPLIED_AFTER_CHECKING = {"path", "dt", "band", "amplitude_range", "output_scale", "output_offset"}
_LONGEST_HISTORY = 2.0  # s; far beyond any flame's, so that it shows a dt in ms


class _Evidence(Settings):
    """What `train` stores of its records."""

    coverage: tuple[Region, ...] = ()
    velocity: Positive | None = None
    records: tuple[str, ...] = ()
    caveats: tuple[str, ...] = ()


class Onnx(NetworkKeys):
    """A network in an ONNX file: q from a history of u, or from one sample and a state."""

    def load(self, loader: Loader) -> FlameModel:
        low, high = self.amplitude_range or (0, 1)
        if low >= high:
            raise InputError(f"amplitude_range: expected [low, high], found [{low:g}, {high:g}]")
        with located(self.path), np.errstate(all="ignore"):
            checked = self._checked()
            loader.uses(self.path, *checked.side_files)
            flames = [self._flame(member, checked) for member in checked.members]
        return flames[0] if len(flames) == 1 else MeanFlame(tuple(flames))

    def _checked(self) -> CheckedNetwork:
        keys = type(self).__name__ + self.model_dump_json(exclude=_APPLIED_AFTER_CHECKING)
        entry = cache_entry(self.path, keys)
        if entry and (checked := recalled(entry, self.path)):
            return checked
        try:
            model, side_files = read_model(self.path)
            if info := read_model_info(model):
                self.sampling(info)
            check = checked_cell if self.state_of(info) else checked_window
            checked = replace(check(model, self, info), side_files=tuple(side_files))
        except InputError:
            raise
        except Exception as error:  # onnx and protobuf raise almost anything on a damaged file
            raise InputError(f"cannot be read as ONNX: {type(error).__name__}: {error}") from error
        if entry and entry == cache_entry(self.path, keys):  # or the file has changed meanwhile
            keep(checked, entry, self.path)
        return checked

    def _flame(self, member: Any, checked: CheckedNetwork) -> FlameModel:
        info, function = checked.info, self._with_output_scaled(member)
        dt, band = self.sampling(info)
        trained_here = info is not None and info.band_limited
        noise_floor = max(checked.noise_floor * abs(self.output_scale), FLOAT32_NOISE)
        declared = Traits(memory=0, band=band, noise_floor=noise_floor, runtime="onnxruntime")
        declared = self._with_evidence(declared, info)
        flame: HistoryFlame | RecurrentFlame
        if self.state_of(info):
            flame = RecurrentFlame(function, dt, checked.size, declared)
        elif checked.size * dt > _LONGEST_HISTORY:
            raise InputError(
                f"dt: expected a history of at most {_LONGEST_HISTORY:g} s, found {checked.size} "
                f"taps that are {dt:g} s apart; `dt` is in s"
            )
        else:
            limit = None if trained_here else band
            flame = HistoryFlame(function, dt, checked.size, limit, True, declared)
        facts, suspicions = diagnosis(flame)
        shown = facts | ({"not_compiled": checked.not_compiled} if checked.not_compiled else {})
        # Nothing can have been lost on the way from `train`.
        warnings = (*declared.warnings, *([] if trained_here else suspicions))
        return flame.declaring(declared, facts=shown, warnings=warnings)

    def _with_output_scaled(self, member: Any) -> Any:
        if not isinstance(member, DenseNetwork):
            return replace(member, output_scale=self.output_scale, output_offset=self.output_offset)
        factors = np.append(np.ones(len(member.bias) - 1), self.output_scale)
        bias = member.bias * factors
        bias[-1] += self.output_offset
        inputs, links = member.inputs * factors[:, None], member.links * factors[:, None]
        return DenseNetwork(inputs, links, bias, member.layers)

    def _with_evidence(self, traits: Traits, info: ModelInfo | None) -> Traits:
        """With what the keys say of its range, and what `train` stored of its records."""
        if info is None:
            return replace(traits, amplitude_range=self.amplitude_range)
        known = {key: info.details[key] for key in _Evidence.model_fields if key in info.details}
        evidence = validated(_Evidence, known, key="metadata 'romflame': details")
        regions = list(evidence.coverage)
        if self.amplitude_range:
            regions = [Region(low, high, *self.amplitude_range) for low, high, *_ in regions]
        top = traits.band or np.inf
        return replace(
            traits,
            amplitude_range=self.amplitude_range or info.amplitude_range,
            regions=tuple(
                each._replace(high=min(each.high, top)) for each in regions if each.low < top
            ),
            lowest_frequency=min((each.low for each in regions), default=0.0),
            velocity=evidence.velocity,
            trained_on=evidence.records,
            warnings=info.warnings,
            caveats=evidence.caveats,
        )
