"""Mamba's selective state update, for one token or a few."""

from typing import Any

from torch import Tensor
from torch.nn.functional import softplus

from references.reference import Reference


def selective_state_update(
    pool: Tensor,
    x: Tensor,
    dt: Tensor,
    a: Tensor,
    b: Tensor,
    c: Tensor,
    d: Tensor,
    *,
    dt_bias: Tensor,
    state_batch_indices: Tensor,
    out: Tensor,
    **_: Any,
) -> None:
    """x is (batch, tokens, heads, dim), or has no axis for tokens."""
    if x.dim() == 3:
        x, dt, b, c, out = (each[:, None] for each in (x, dt, b, c, out))
    b, c = (each.float().repeat_interleave(x.shape[2] // each.shape[2], 2) for each in (b, c))
    state, steps = pool[state_batch_indices].float(), softplus(dt.float() + dt_bias)[..., None]
    for t in range(x.shape[1]):
        state = (
            state * (a * steps[:, t]).exp() + steps[:, t] * x[:, t, ..., None] * b[:, t, :, None]
        )
        out[:, t] = (state * c[:, t, :, None]).sum(-1) + d * x[:, t]
    pool[state_batch_indices] = state.to(pool.dtype)


REFERENCES = {
    f"selective_state_update_{tokens}_{layout}": Reference(
        is_ours=True, library={"selective_state_update": selective_state_update}
    )
    for tokens in ("stp", "mtp")
    for layout in ("simple", "vertical", "horizontal")
}
