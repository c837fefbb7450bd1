"""From PTX instructions to operations and assignments, for every front end. Nothing is dropped."""

import re
from functools import cache

from warpsight.sim.frontends.decoders import (  # noqa: F401  (they fill DECODERS)
    arithmetic,
    barriers,
    copies,
    memory,
    tensor,
    tensor_maps,
)
from warpsight.sim.frontends.decoders.instruction import DECODERS, Decoder, Instruction

# Variants that do something other than the instruction whose name they start with.
_NOT_MODELLED = re.compile(
    r"\.(sp\b|im2col|override|mbarrier::report|noComplete|exclusive|sync_restrict|ashift"
    r"|decompress|spcompress|proxy::|valid_addr|kind::ti16|fabric|generic::fabric|async::generic)"
)


@cache
def decoder_of(spelling: str) -> Decoder | None:
    if _NOT_MODELLED.search(spelling):
        return None
    return next((decoder for pattern, decoder in DECODERS.items() if pattern.match(spelling)), None)


def decode(instruction: Instruction) -> None:
    """Append what an instruction does to its builder."""
    decoder = decoder_of(instruction.spelling)
    if decoder is None:
        raise instruction.refusal()
    decoder(instruction)
