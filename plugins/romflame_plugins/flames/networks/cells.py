"""One step of ONNX's RNN, GRU and LSTM operators, for one case, in ONNX's own text form."""

from typing import Any

_GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
_USUAL = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}
_PLAIN = {"direction": b"forward", "input_forget": 0, "layout": 0}


def cell_as_text(kind: str, keys: dict[str, Any], inputs: list[str]) -> str | None:
    """None for a layer with peepholes, clipping, two directions, or no initial state."""
    activations = [name.decode() for name in keys.pop("activations", [])] or _USUAL[kind]
    size, reset_last = keys.pop("hidden_size", 0), keys.pop("linear_before_reset", 0)
    states = inputs[5:]
    plain = all(_PLAIN.get(key) == value for key, value in keys.items())
    if not (plain and size and sum(map(bool, states)) == 1 + (kind == "LSTM") and all(states[:2])):
        return None
    if not set(activations) <= {"Sigmoid", "Tanh", "Relu"}:
        return None
    gates = range(_GATES[kind])
    # For gate k, `xk` is the input's share of its sum and `hk` the state's, each with its bias.
    lines = ["x = Reshape(X, flat)  h = Reshape(H, flat)"]
    lines += ["w = Reshape(W, by_gate)  r = Reshape(R, by_gate)"]
    lines += ["wx = MatMul(w, x)  rh = MatMul(r, h)"]
    lines += ["b = Reshape(B, halves)  wb = Gather(b, n0)  rb = Gather(b, n1)" * bool(inputs[3])]
    biased = "Add({}, {})" if inputs[3] else "Identity({})"
    lines += [f"xs = {biased.format('wx', 'wb')}  hs = {biased.format('rh', 'rb')}"]
    lines += [
        f"x{k} = Gather(xs, n{k})  h{k} = Gather(hs, n{k})  s{k} = Add(x{k}, h{k})" for k in gates
    ]
    f, g, h = (activations * 3)[:3]
    if kind == "RNN":
        lines += [f"new = {f}(s0)"]
    elif kind == "GRU":
        lines += [f"update = {f}(s0)  reset = {f}(s1)"]
        if reset_last:
            lines += ["past = Mul(h2, reset)"]
        else:
            lines += ["kept = Mul(h, reset)  r2 = Gather(r, n2)  mixed = MatMul(r2, kept)"]
            lines += [
                "rb2 = Gather(rb, n2)" * bool(inputs[3]),
                f"past = {biased.format('mixed', 'rb2')}",
            ]
        lines += [f"total = Add(x2, past)  candidate = {g}(total)  gap = Sub(h, candidate)"]
        lines += ["held = Mul(gap, update)  new = Add(candidate, held)"]
    else:
        lines += [f"admit = {f}(s0)  show = {f}(s1)  keep = {f}(s2)  candidate = {g}(s3)"]
        lines += ["c = Reshape(C, flat)  kept = Mul(c, keep)  added = Mul(candidate, admit)"]
        lines += [f"cell = Add(kept, added)  squashed = {h}(cell)  new = Mul(squashed, show)"]
        lines += ["Yc = Reshape(cell, as_state)"]
    lines += ["Y = Reshape(new, as_sequence)  Yh = Reshape(new, as_state)"]
    constants = [f"int64 n{k} = {{{k}}}" for k in range(4)]
    constants += ["int64[1] flat = {-1}", f"int64[3] by_gate = {{{len(gates)}, {size}, -1}}"]
    constants += [f"int64[3] halves = {{2, -1, {size}}}", f"int64[3] as_state = {{1, 1, {size}}}"]
    constants += [f"int64[4] as_sequence = {{1, 1, 1, {size}}}"]
    body = "\n".join(lines)
    return f"(X, W, R, B, lengths, H, C) => (Y, Yh, Yc) <{', '.join(constants)}> {{ {body} }}"
