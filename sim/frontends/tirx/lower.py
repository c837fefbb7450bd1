"""Lowering a kernel until tile primitives and TIRx-lite look alike: loops, branches and PTX."""

from functools import partial
from typing import Any

import tvm
import tvm_ffi
from tvm import tirx

from warpsight.sim.errors import InputError
from warpsight.sim.frontends.tirx.lower_errors import explain

HOPPER, BLACKWELL = "sm_90a", "sm_100a"


def required_arch(func: Any) -> str | None:
    """The one architecture that has a kernel's instructions, or None if any will do."""
    names: set[str] = set()
    calls = (tvm.ir.Call, tirx.TilePrimitiveCall)
    tvm_ffi.structural_walk(func.body, (calls, lambda call: names.add(str(call.op.name))))
    if any("wgmma" in name for name in names):
        return HOPPER
    marks = ("tcgen05", "gemm_async", "clusterlaunchcontrol")
    return BLACKWELL if any(mark in name for mark in marks for name in names) else None


def has_unbound_ids(lowered: Any) -> bool:
    """Lowering replaces each `T.cta_id` and its kin, but only in device code."""
    found: list[Any] = []
    tvm_ffi.structural_walk(lowered.body, (tirx.ScopeIdDefStmt, found.append))
    return bool(found)


def lower(func: Any, arch: str) -> Any:
    try:
        return _lower(func, arch)
    except Exception as error:  # passes written in Python raise what they like
        raise InputError(explain(error, func, partial(_lower, arch=arch))) from error


def _lower(func: Any, arch: str) -> Any:
    target = tvm.target.Target({"kind": "cuda", "arch": arch})
    passes = [
        tirx.transform.BindTarget(target.with_host("llvm")),
        tirx.transform.LowerTIRx(),
        tvm.s_tir.transform.UnifyThreadBinding(),
        tirx.transform.StmtSimplify(),
        tirx.transform.LowerTIRxOpaque(),
        tirx.transform.FlattenBuffer(),
        tirx.transform.VectorizeLoop(),
    ]
    module = tvm.IRModule({"main": func})
    with target:
        for step in passes:
            module = step(module)
    return module["main"]
