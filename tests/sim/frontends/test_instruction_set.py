"""Declarations, decoders and handlers held against each other, over every PTX call that TVM has."""

from contextlib import contextmanager
from types import SimpleNamespace

import msgspec
import pytest
from tvm.backend.cuda.ptx import table

from tests.programs import MAPS
from tests.sim.frontends import more_samples, samples
from warpsight import InputError, Launch
from warpsight.sim.engine.handlers import Handlers
from warpsight.sim.frontends.decoders import decode
from warpsight.sim.frontends.decoders.instruction import Instruction, Operand
from warpsight.sim.frontends.tirx import ptx, tracer
from warpsight.sim.frontends.tirx.expressions import ExpressionReader
from warpsight.sim.frontends.tirx.target import as_launch
from warpsight.sim.hardware.machine import HANDLERS
from warpsight.sim.ir import ops
from warpsight.sim.ir.builder import Builder
from warpsight.sim.ir.expr import PARAMETER_MAPS, Data, Ref, parts, variables
from warpsight.sim.ir.ops.op import Op, Role
from warpsight.sim.ir.passes.abstraction import abstract
from warpsight.sim.ir.passes.map_copies import follow_map_copies
from warpsight.sim.ir.passes.wgmma_registers import note_wgmma_registers
from warpsight.sim.ir.program import Assign, Program, operations, walk


class Numbered(ExpressionReader):
    """Its nodes are numbers, and each is read as the register of that number."""

    def expr(self, node):
        return Ref(node, dtype="uint32")

    @contextmanager
    def destination(self, element, dtype=""):
        yield self.expr(element)


def forms_of(entry):
    """Valid choices of modifiers, which between them have every modifier that is easy to reach."""
    plain = [[slot.choices[pick] if not slot.optional or full else "" for slot in entry.slots]
             for full in (False, True) for pick in (0, -1)]  # fmt: skip
    varied = (
        (*base[:position], choice, *base[position + 1 :])
        for base in plain
        for position, slot in enumerate(entry.slots)
        for choice in slot.choices[:6]
    )
    for tokens in dict.fromkeys([*map(tuple, plain), *varied]):
        if not entry.check or not entry.check(table.mods(entry, tokens)):
            yield tokens


@pytest.fixture(scope="module")
def decoded():
    """For each form that is not refused: its name in the table, its operands, its statements."""
    found = []
    for name, entry in table.TABLE.items():
        for tokens in forms_of(entry):
            layout = table.operand_layout(entry, table.mods(entry, tokens))
            operands = [slot.name for slot, _, count in layout for _ in range(count)]
            strings = [SimpleNamespace(value=text) for text in (*tokens, "")]
            reader = Numbered({})
            reader.variable_count = len(operands)
            try:
                ptx.read_call(reader, name, [*range(len(operands)), *strings])
            except InputError:
                continue
            found.append((name, operands, tuple(reader.out)))
    return found


def from_ptx(spelling, *operands):
    builder = Builder({})
    decode(Instruction(builder, spelling, [Operand((value,)) for value in operands]))
    return tuple(builder.out)


def test_every_operation_has_a_handler():
    assert [kind.__name__ for kind in ops.DECLARED if kind not in HANDLERS] == []


def test_every_operation_comes_from_a_decoder(decoded):
    blocks = [block for _, _, block in decoded]
    blocks += from_ptx("nanosleep.u32", 100), from_ptx("trap")  # TVM's table lacks these
    word, at = Ref(0, dtype="uint64"), PARAMETER_MAPS[0]
    copy = from_ptx("ld.global.b64", word, at) + from_ptx("st.global.b64", 1 << 40, word)
    blocks.append(follow_map_copies(Program(body=copy, variable_count=1, maps=MAPS)).body)
    timed = [abstract(Program(body=block, variable_count=1000), True).body for block in blocks]
    timed += [note_wgmma_registers(block, {}) for block in timed]
    made = {type(op) for block in (*blocks, *timed) for op in operations(block, Op)}
    assert [kind.__name__ for kind in ops.DECLARED if kind not in made] == []


def test_a_handler_cannot_name_an_operand_that_is_not_declared():
    with pytest.raises(TypeError, match="MbarrierWait has no operand 'phase'"):
        Handlers().of(ops.MbarrierWait)(lambda warp, barrier, phase: None)


def test_what_an_operation_reads_and_writes_are_its_operands():
    for kind in ops.DECLARED:
        assert set(filter(None, (*kind.reads, *kind.writes))) <= set(kind.__struct_fields__), kind


def test_decoding_keeps_every_operand(decoded):
    lost = set()
    for name, operands, block in decoded:
        kept = set()
        for s in walk(block):
            held = (s.target, s.value) if isinstance(s, Assign) else s.operands(*Role)
            kept |= variables(*filter(None, held))
        lost |= {(name, operand) for number, operand in enumerate(operands) if number not in kept}
    assert len({name for name, _, _ in decoded}) > 250
    # These say which lanes must come to the instruction, and change no value.
    lost -= {("shfl_sync", "membermask"), ("elect_sync", "membermask")}
    immediates = ("trans_a", "trans_b", "cp_size")  # the operation holds them as constants
    assert {(name, operand) for name, operand in lost if operand not in immediates} == set()


def test_decoding_keeps_types_rounding_and_reductions():
    (down,) = from_ptx("add.rm.ftz.f32", Ref(0, dtype="float32"), Ref(1), Ref(2))
    assert down.value == Data("ptx.add", (Ref(1), Ref(2)), "fma", "", ("rm", "ftz", "f32"))
    spelling = "cp.reduce.async.bulk.global.shared::cta.bulk_group.max.bf16"
    (reduction,) = from_ptx(spelling, 1 << 40, 64, 128)
    assert reduction == ops.BulkStore(-1, 64, 1 << 40, 128, "max", spelling=spelling)


@pytest.mark.parametrize(
    "spelling",
    [
        "cp.async.bulk.tensor.3d.shared::cta.global.im2col.mbarrier::complete_tx::bytes",
        "tcgen05.mma.sp.cta_group::1.kind::f16",
        "tcgen05.ld.red.sync.aligned.32x32b.x2.min.f32",
        "mbarrier.arrive_drop.shared.b64",
        "mbarrier.arrive.noComplete.shared.b64",
        "st.async.release.gpu.global.b32",
        "bar.red.popc.u32",
    ],
)
def test_a_variant_is_not_taken_for_the_instruction_that_its_name_starts_with(spelling):
    with pytest.raises(InputError, match=spelling):
        from_ptx(spelling)


def test_a_decoded_kernel_keeps_its_floats_destinations_and_scales():
    program = tracer.decode(Launch(samples.clipped), "sm_100a")
    assert msgspec.json.decode(msgspec.json.encode(program), type=Program) == program
    (load, *_), (store,) = (list(operations(program.body, kind)) for kind in (ops.Load, ops.Store))
    assert [result.dtype for result in load.results] == ["float32"]
    assert any(isinstance(part, Data) and part.op == "constant" for part in parts(*store.values))

    scaled = tracer.decode(as_launch(more_samples.block_scaled, {}, ""), "sm_100a")
    assert {len(mma.scales) for mma in operations(scaled.body, ops.Tcgen05Mma)} == {2}
