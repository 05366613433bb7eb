"""What emulating sixteen bits costs."""

import time
from statistics import median

from normlab.engine.model.precisions import EMULATED
from tests.benchmarks.engine_costs import trained
from tests.benchmarks.timing import report

SIZES = {"the default size": {}, "width 256, depth 2": {"width": 256, "depth": 2}}


def cpu_seconds(run):
    run.advance()  # warms the caches after the other's turn
    start = time.process_time()
    for _ in range(4):
        run.advance()
    return time.process_time() - start


def main():
    for size, values in SIZES.items():
        for precision in EMULATED:
            for master_weights in (True, False):
                plain = trained(5, **values)
                run = trained(5, precision=precision, master_weights=master_weights, **values)
                ratio = median(cpu_seconds(run) / cpu_seconds(plain) for _ in range(21))
                name = precision if master_weights else f"{precision} without master weights"
                measure = f"Emulated {name}, against float32, at {size}"
                report(measure, f"{ratio:.2f}×", "3×", ratio <= 3)
