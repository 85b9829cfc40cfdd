"""The built-in trainers of flame models. Each is imported when a training file first uses it."""

import romflame

_TRAINERS = {"mlp": "mlp:Mlp", "fir": "fir:FirTrainer", "bootstrap": "bootstrap:Bootstrap"}


@romflame.hookimpl
def romflame_trainers() -> dict[str, str]:
    return {name: f"{__name__}.{place}" for name, place in _TRAINERS.items()}
