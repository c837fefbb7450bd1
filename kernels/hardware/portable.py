"""Making a Launch's reference run where neither TVM nor the kernel's own file can be imported."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from warpsight.kernels import references
from warpsight.sim.errors import InputError
from warpsight.sim.frontends.tirx.failures import describe
from warpsight.sim.launch import Param, Tensor


def export_reference(
    reference: Callable[..., Any], inputs: list[Tensor], folder: Path
) -> dict[str, Any]:
    """Say how to find `reference` again. Ours go by name; any other is written into `folder`."""
    function, keywords = reference, {}
    if isinstance(reference, partial) and not reference.args:
        function, keywords = reference.func, reference.keywords
    if function in references.LIBRARIES and all(isinstance(v, Param) for v in keywords.values()):
        return {"name": function.__name__, "keywords": keywords}
    _write_traced(reference, inputs, folder)
    return {"name": None}


def _write_traced(reference: Callable[..., Any], inputs: list[Tensor], folder: Path) -> None:
    """Record the torch calls as source. Unlike a pickle, that runs on another Python and torch."""
    import torch
    from torch.fx.experimental.proxy_tensor import make_fx

    examples = [torch.empty(t.shape, dtype=getattr(torch, t.dtype)) for t in inputs]
    trace = make_fx(
        lambda *tensors: reference(*tensors),
        tracing_mode="fake",
        pre_dispatch=True,  # keeps the calls as they were made, not the CPU's choice of kernels
        _allow_non_fake_inputs=True,
    )
    try:
        traced = trace(*examples)
    except Exception as error:
        raise InputError(
            f"Cannot follow the reference: {describe(error)} It must take the {len(inputs)} input "
            "tensors and use torch alone, with no branch on their values."
        ) from error
    constants = {
        node.target: getattr(traced, node.target).detach()
        for node in traced.graph.nodes
        if node.op == "get_attr"
    }
    torch.save(constants, folder / "constants.pt")
    header = "from math import inf, nan\n\nimport torch\n"
    (folder / "reference.py").write_text(header + traced.code)
