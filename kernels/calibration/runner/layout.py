"""What the microbenchmarks and the code that launches them must agree on."""

MANIFEST = "calibration.json"
HOPPER = "sm_90a"
MAX_SMS = 160

# The ring. A row is 64 fp16 values, the width of a 128-byte swizzle.
ROW_COLUMNS, ROW_BYTES = 64, 128
RING_ROWS, MAX_STAGES, MAX_STEPS = 1536, 8, 1024
ASKED, ISSUED, LANDED = range(3)  # the clocks that it notes for each step

# The other kernels write a few clocks, or differences of them, for each CTA.
CLOCKS = (MAX_SMS, 16)
UNROLL = 16  # a round repeats the operation this often, so that the loop costs little
CHAINS = 8  # independent instructions in each repeat of `pipes`
MMA_K = 16
MMAS_A_ROUND = ROW_COLUMNS // MMA_K
WGMMA_WIDTHS = (64, 128, 256)
TCGEN05_ROWS, TCGEN05_WIDTH = 128, 256  # of each CTA's accumulator
BESIDE_WIDTH = 128
STREAM_THREADS, STREAM_DEPTH = 256, 4  # of a CTA; the loads that each has in flight
SCATTER_LINES = 2**16
TMEM_WIDE = 32  # columns in one wide load or store

# What a kernel's `test` argument chooses from.
BARRIER_TESTS = (
    "test",
    "arrive",
    "wake",
    "ping-pong",
    "remote ping-pong",
    "named",
    "cluster",
    "fence",
)
PIPE_TESTS = ("fma", "alu", "convert", "ex2", "shuffle", "mma", "branch")
BESIDE_TESTS = ("alu", "ex2", "load")
TMEM_TESTS = ("narrow load", "load", "store")
