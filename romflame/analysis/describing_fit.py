from romflame.flame.model import FlameModel


def at_amplitude(model: FlameModel, amplitude: float, max_frequency: float) -> FlameModel:
    raise NotImplementedError
