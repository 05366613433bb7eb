"""The real GPT-1 and GPT-2, each time in a new process. They must have been downloaded."""

import hashlib
import resource
import time
from statistics import median

from normlab.engine import build_experiment
from normlab.engine.base.blas import one_blas_thread
from normlab.engine.base.pool import Pool
from normlab.engine.base.threads import using_threads
from normlab.engine.training.transformer_run import TransformerRun
from tests.benchmarks.timing import report


def measure(name, threads):
    """Seconds to load and for a step with diagnostics, peak gigabytes, and what was computed."""
    start = time.perf_counter()
    run = TransformerRun(build_experiment(pretrained=name).plans[0])
    load, steps, results = time.perf_counter() - start, [], hashlib.sha256()
    with one_blas_thread(), using_threads(threads):
        for _ in range(4):
            start = time.perf_counter()
            record = run.advance(diagnose=True)
            steps.append(time.perf_counter() - start)
            results.update(b"".join(each.tobytes() for each in record.metrics.values()))
        run.val_loss()
        run.examine("next_logits", run.corpus.read("Once upon a"))
    results.update(run.weights.values)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return load, median(steps[1:]), peak, results.hexdigest()


def in_new_process(*args):
    with Pool(1) as pool:
        return pool.worker(0).submit(measure, *args).result()


def main():
    for name, title in (("gpt1", "GPT-1"), ("gpt2", "GPT-2")):
        trials = [in_new_process(name, threads) for threads in (1, 2)]
        loads, (one, two), peaks, results = zip(*trials, strict=True)
        report(f"{title}, loading from the cache", f"{max(loads):.1f} s", "5 s", max(loads) <= 5)
        report("– peak resident memory", f"{max(peaks):.2f} GB", "2.3 GB", max(peaks) <= 2.3)
        report("– a step with diagnostics, on one core and on two", f"{one:.2f} s, {two:.2f} s")
        same = len(set(results)) == 1
        report(
            "– their weights and diagnostics", "identical" if same else "differ", "identical", same
        )
