"""Linear attention by the gated delta rule: GDN, GDN2 and KDA. One recurrence defines them all."""

import math
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import softplus

from references.reference import OUR_TOLERANCE, Data, Reference, assert_near, later, skip

Pair = tuple[Tensor, Tensor]


class Tokens(NamedTuple):
    """Each is (tokens, heads, features). A gate may have just one feature."""

    q: Tensor
    k: Tensor
    v: Tensor
    log_decay: Tensor
    erase: Tensor  # how much of what the state holds for k is taken out
    write: Tensor  # how much of v is put in

    def part(self, start: int, stop: int) -> "Tokens":
        return Tokens(*(x[start:stop] for x in self))


def recurrence(tokens: Tokens, state: Tensor) -> Pair:
    """The outputs, and the last state. A state is (heads, v's features, k's features)."""
    heads, state = len(state), state.float()
    columns = (x.float().repeat_interleave(heads // x.shape[1], 1)[..., None] for x in tokens)
    outputs = [state.new_zeros(0, heads, state.shape[1])]
    for q, k, v, log_decay, erase, write in zip(*columns, strict=True):
        state = state * log_decay.exp().mT
        state = state + (write * v - state @ (erase * k)) * k.mT
        outputs.append((state @ q)[None, ..., 0])
    return torch.cat(outputs), state


def sequences(tokens: Tokens, starts: Tensor, states: Tensor | None) -> Pair:
    """Several sequences that lie end to end."""
    if states is None:
        sizes = tokens.write.shape[1], tokens.v.shape[2], tokens.k.shape[2]
        states = tokens.v.new_zeros(len(starts) - 1, *sizes)
    bounds = zip(pairwise(starts.tolist()), states, strict=True)
    outputs, last = zip(*(recurrence(tokens.part(*ends), s) for ends, s in bounds), strict=True)
    return torch.cat(outputs), torch.stack(last)


def _unit(x: Tensor) -> Tensor:
    return x.float() * (x.float().square().sum(-1, keepdim=True) + 1e-6).rsqrt()


def _gdn_decay(gate: Tensor, a_log: Tensor, bias: Tensor) -> Tensor:
    return (-a_log.float().exp() * softplus(gate.float() + bias))[..., None]


def _kda_decay(gate: Tensor, a_log: Tensor, bias: Tensor, lower_bound: float) -> Tensor:
    biased = gate.float() + bias.view(gate.shape[-2:])
    return lower_bound * (a_log.exp()[:, None] * biased).sigmoid()


def gdn_decode(_: Any, case: Data) -> None:
    q, k, v, a, beta = (case[name].flatten(0, 1) for name in ("q", "k", "v", "a", "b_gate"))
    decay, beta = _gdn_decay(a, case["A_log"], case["dt_bias"]), beta.float().sigmoid()[..., None]
    tokens = Tokens(_unit(q) / math.sqrt(q.shape[-1]), _unit(k), v, decay, beta, beta)
    pool, slots = case["source_state"], case["read_indices"]
    out, states = sequences(tokens, torch.arange(len(slots) + 1) * case["q"].shape[1], pool[slots])
    case["source_output"].copy_(out.view_as(case["source_output"]))
    pool[slots] = states.to(pool.dtype)


def gdn_prefill(gate: str, _: Any, case: Data, output: Tensor, final_state: Tensor) -> None:
    decay, beta = case[gate].log()[..., None], case["beta"][..., None]
    tokens = Tokens(case["q"].float() * case["scale"], case["k"], case["v"], decay, beta, beta)
    initial = (
        case["initial_state"] if getattr(case["config"], "needs_initial_state", True) else None
    )
    out, states = sequences(tokens, case["cu_seqlens"], initial)
    output.copy_(out)
    final_state.copy_(states)


def kda(q: Tensor, k: Tensor, v: Tensor, g: Tensor, beta: Tensor, **given: Any) -> Pair:
    decay = _kda_decay(g[0], given["A_log"], given["dt_bias"], given["lower_bound"])
    beta = beta[0, ..., None].float()
    beta = beta.sigmoid() if given.get("use_beta_sigmoid_in_kernel") else beta
    tokens = Tokens(_unit(q[0]) * given["scale"], _unit(k[0]), v[0], decay, beta, beta)
    out, states = sequences(tokens, given["cu_seqlens"], given["initial_state"])
    return out[None].to(v.dtype), states


def kda_decode(initial_state: Tensor, ssm_state_indices: Tensor, **given: Any) -> Pair:
    slots = ssm_state_indices.flatten()
    out, states = kda(initial_state=initial_state[slots], **given)
    initial_state[slots] = states.to(initial_state.dtype)
    return out, states


def _cudnn_tokens(data: Data) -> Tokens:
    config, gate, beta = data["config"], data["gate"], data["beta"]
    q, k = data.get("q", data["k"]).float(), data["k"]
    if config.get("l2norm"):
        q, k = _unit(q), _unit(k)
    if not config["safe_gate"]:
        decay = torch.atleast_3d(gate)
    elif gate.dim() == 2:
        decay = _gdn_decay(gate, data["a_log"], data["dt_bias"])
    else:
        decay = _kda_decay(gate, data["a_log"], data["dt_bias"], config["gate_lower_bound"])
    beta = torch.atleast_3d(beta)
    return Tokens(q * config.get("scale", 1), k, data["v"], decay, beta, data.get("w", beta))


def cudnn_forward(_: Any, data: Data) -> None:
    results = sequences(_cudnn_tokens(data), data["cu_seqlens"], data["initial_state"])
    for name, result in zip(("output", "final_state"), results, strict=True):
        if name in data["source"]:
            data["source"][name].copy_(result)


def cudnn_backward(_: Any, data: Data) -> None:
    names = [name.removeprefix("d") for name in data["source"]]
    leaves = {name: data[name].float().clone().requires_grad_() for name in names}
    out, _ = sequences(_cudnn_tokens(data | leaves), data["cu_seqlens"], None)
    gradients = torch.autograd.grad(out, list(leaves.values()), data["do"].float())
    for result, gradient in zip(data["source"].values(), gradients, strict=True):
        result.copy_(gradient)


def _with_checkpoints(module: Any, config: Data) -> Data:
    """A backward kernel is given the state at the start of each chunk. Some tests draw these."""
    data = module._prepare_data(config)
    tokens, states = _cudnn_tokens(data), data["checkpoints"].zero_()
    for chunk, start in enumerate(range(0, len(tokens.q), module._BT)):
        states[chunk] = recurrence(tokens.part(0, start), states[0])[1]
    return data


def _compare_gradients(_: Any, data: Data, sources: tuple[str, ...]) -> None:
    for name in data["source"] if "source" in sources else ():
        assert_near(data["tirx"][name], data["source"][name], name)


def _ours(**test: Any) -> Reference:
    return Reference(is_ours=True, test=test)


_DECODE = _ours(_run_reference=gdn_decode)
_KDA = Reference(is_ours=True, library={"run_recurrent_kda": kda_decode, "chunk_kda": kda})
_FORWARD = _ours(_source_launch=later(cudnn_forward))
_BACKWARD = _ours(_prepare_data=_with_checkpoints, _source_launch=later(cudnn_backward))
_GDN_BACKWARD = _ours(
    **_BACKWARD.test, _prepare_state_checkpoints=skip, _validate_outputs=_compare_gradients
)._replace(remark=OUR_TOLERANCE)
REFERENCES = {
    "gdn_decode_bf16_ilp4": _DECODE,
    "gdn_decode_bf16_wide_vec_mtp": _DECODE,
    "gdn_decode_bf16_wide_vec_t1": _DECODE,
    "gdn_decode_fp32_mtp_warp": _DECODE,
    "gdn_prefill_sm100": _ours(_run_oracle=partial(gdn_prefill, "gate")),
    "gdn_cp_prefill_sm100": _ours(_run_oracle=partial(gdn_prefill, "alpha")),
    "recurrent_kda_decode_grouped": _KDA._replace(resized={"pool_size": 16}),
    "recurrent_kda_decode_one_warp": _KDA._replace(resized={"pool_size": 16}),
    "kda_forward_portfolio_multishape": _KDA._replace(resized={"seq_lens": (1, 70)}),
    "cudnn_sm100_gdn_prefill_f16": _FORWARD,
    "cudnn_sm100_gdn_recompute_f16": _FORWARD,
    "cudnn_sm100_gdn2_prefill_f16": _FORWARD,
    "cudnn_sm100_gdn2_recompute_f16": _FORWARD,
    "cudnn_sm100_gdn_bprop_f16": _GDN_BACKWARD,
    "cudnn_sm100_gdn2_bprop_f16": _BACKWARD,
    "cudnn_sm100_kda_bprop_f16": _BACKWARD,
}
