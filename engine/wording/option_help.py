"""A line of help for each placement, architecture and precision, for where a user chooses one."""

_PLACEMENTS = {
    "pre": "A norm on the branch's input. The skip path is left alone.",
    "post": "A norm after the sum, on the skip path, as in the first transformer.",
    "deepnorm": "Post-norm with a heavier skip path and smaller initial weights.",
    "admin": "Post-norm with a skip weight that grows with depth.",
    "sandwich": "Norms on the branch's input and on its output.",
    "olmo2": "A norm on the branch's output alone.",
    "mixln": "Post-norm in the first quarter of the blocks, and pre-norm in the rest.",
    "lnscale": "Pre-norm, with the branch's input scaled down in the later blocks.",
    "rezero": "No norm. A learned gate on each branch starts at zero.",
    "keel": "Norms on the branch's input and after the sum, with a very heavy skip path.",
    "none": "No norm anywhere.",
}
_ARCHITECTURES = {
    "gpt1": "Post-norm, with LayerNorm, learned positions and GELU.",
    "gpt2": "GPT-1's block with pre-norm.",
    "llama": "Pre-norm, with RMSNorm, RoPE and SwiGLU.",
    "qwen3": "Llama's block with QK-norm.",
    "olmo2": "Llama's parts, with the norm on the branch's output, and QK-norm.",
    "gemma3": "Sandwich norm, with RMSNorm, RoPE, GeGLU and QK-norm.",
}
_PRECISIONS = {
    "float32": "About seven digits. The fastest here.",
    "float64": "About sixteen digits, for checking that a result is not rounding.",
    "float16": "Emulated. About three digits, and it overflows beyond 65,504.",
    "bfloat16": "Emulated. About two digits, with the range of float32.",
}
OPTION_HELP = {"placement": _PLACEMENTS, "architecture": _ARCHITECTURES, "precision": _PRECISIONS}


def option_help(key: str, option: object) -> str:
    return OPTION_HELP.get(key, {}).get(str(option), "")
