"""A caption as a narrator would say it. A voice reads words well, and symbols badly."""

import re

UNITS = {
    "TFLOP/s": "teraflops per second",
    "TB/s": "terabytes per second",
    "GB/s": "gigabytes per second",
    "TFLOP": "teraflops",
    "GFLOP": "gigaflops",
    "µs": "microseconds",
    "ms": "milliseconds",
    "ns": "nanoseconds",
    "KB": "kilobytes",
    "MB": "megabytes",
    "GB": "gigabytes",
    "TB": "terabytes",
}
WORDS = UNITS | {
    "GEMM": "gem",
    "TMEM": "T mem",
    "SMEM": "S mem",
    "CUDA": "kooda",
    "FLOP": "flop",
    "mbarrier": "M barrier",
    "tcgen05": "T C gen five",
    "wgmma": "W G M M eigh",
    "expect_tx": "expect T X",
    "FlashAttention": "flash attention",
    "softmax": "soft max",
    "warpgroup": "warp group",
    "B200": "B two hundred",
    "H100": "H one hundred",
    "H200": "H two hundred",
}
SYMBOLS = {
    "ᵀ": " transposed ",
    "·": " times ",
    "÷": " divided by ",
    "−": " minus ",
    "→": " to ",
    "≈": " about ",
    "²": " squared ",
    "ℓ": " L ",
    "Σ": " the sum of ",
    "√": " the root of ",
    "^": " to the power ",
}
_WORD = re.compile(rf"(?<![\w/])({'|'.join(map(re.escape, WORDS))})(s?)(?![\w/])")


def spoken(caption: str) -> str:
    text = re.sub(r"(?<=\d) × (?=\d)", " by ", caption)
    text = re.sub(r"\b(A)(?=[·ᵀ])|(?<=[a-z,] )A\b", "eigh", text)  # the matrix, not the article
    for symbol, words in (SYMBOLS | {"×": " times "}).items():
        text = text.replace(symbol, words)
    text = _WORD.sub(lambda found: WORDS[found[1]] + found[2], text)
    text = re.sub(r"\b([A-Z]{2,4})(s?)\b", _spelled, text)
    text = re.sub(r"\b(fp|bf)(?=\d)", lambda found: " ".join(found[1].upper()) + " ", text)
    text = re.sub(r"[_\[\]]", " ", text)  # Piper takes [[...]] for phonemes
    return re.sub(r" (?=[.,:;?])", "", " ".join(text.split()))


def _spelled(found: re.Match[str]) -> str:
    """Letter by letter. With the apostrophe, "SMs" ends as a plural and not in a third letter."""
    letters = ["eigh" if letter == "A" else letter for letter in found[1]]
    return "-".join(letters) + "'s" * bool(found[2])
