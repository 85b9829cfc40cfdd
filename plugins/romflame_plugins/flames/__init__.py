"""The built-in flame types. Each is imported when a case first uses it."""

import romflame

_TYPES = {
    "onnx": "networks:Onnx",
    "ensemble": "ensemble:Ensemble",
    "fdf": "fdf:Fdf",
    "interpolated": "interpolated:Interpolated",
    "fir": "fir:Fir",
    "n_tau": "laws:NTau",
    "transfer": "laws:Transfer",
    "heckl": "laws:Heckl",
    "g_equation": "g_equation:GEquation",
}


@romflame.hookimpl
def romflame_flame_types() -> dict[str, str]:
    return {name: f"{__name__}.{place}" for name, place in _TYPES.items()}


@romflame.hookimpl
def romflame_exporters() -> dict[str, str]:
    return {"torch": f"{__name__}.networks.from_torch:to_onnx"}
