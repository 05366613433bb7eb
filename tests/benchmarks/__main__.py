"""Prints the figures of docs/performance.md, beside their targets.

python -m tests.benchmarks [sizes] [steps] [race] [engine] [pretrained] [window] [pair] [deck]
    [views] [sixteen]
"""

import os
import platform
import sys
from importlib import import_module

PARTS = {
    "sizes": ("peers", "one_core"),
    "steps": ("peers", "steps"),
    "race": ("peers", "race"),
    "engine": ("engine_costs", "main"),
    "sixteen": ("sixteen_bits", "main"),
    "pretrained": ("pretrained", "main"),
    "window": ("window", "main"),
    "pair": ("window", "real_pair"),
    "deck": ("deck", "main"),
    "views": ("window", "brief"),  # the short form of "window"
}

if __name__ == "__main__":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # numpy's alone; PyTorch and JAX keep their threads
    import numpy
    from threadpoolctl import threadpool_info

    kernels = [
        f"{pool['internal_api']} {pool['version']}, {pool.get('architecture')} kernel"
        for pool in threadpool_info()
    ]
    print(f"Python {platform.python_version()}, numpy {numpy.__version__}, {'; '.join(kernels)}")
    print("\n| Measure | Measured | Target | |\n|---|---|---|---|")
    for part in sys.argv[1:] or [name for name in PARTS if name != "views"]:
        module, function = PARTS[part]
        getattr(import_module(f"tests.benchmarks.{module}"), function)()
