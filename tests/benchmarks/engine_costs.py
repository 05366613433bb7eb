"""The engine against itself."""

import tempfile
import time
import tracemalloc
from pathlib import Path
from statistics import median

from normlab.engine import build_experiment, sweep
from normlab.engine.text.stories import write_stories
from normlab.engine.training.diagnostics import is_measured
from normlab.engine.training.history import History
from normlab.engine.training.model_cache import Watch
from normlab.engine.training.race import Race
from normlab.engine.training.transformer_run import TransformerRun
from tests.benchmarks.timing import interleaved, report


def trained(steps, **values):
    run = TransformerRun(build_experiment(**{"placement": "pre"} | values).plans[0])
    for _ in range(steps):
        run.advance()
    return run


def diagnostics():
    def cpu_seconds(run, diagnose):
        start = time.process_time()
        for _ in range(10):
            run.advance(diagnose)
        return time.process_time() - start

    runs = trained(1), trained(1, placement="post")
    ratios = [
        sum(cpu_seconds(run, True) for run in runs) / sum(cpu_seconds(run, False) for run in runs)
        for _ in range(25)
    ]
    extra = (median(ratios) - 1) * sum(map(is_measured, range(600))) / 600
    report(
        "Live diagnostics, at a 600-step run's cadence",
        f"{extra:.1%} of a step",
        "10%",
        extra < 0.1,
    )


def typed_equation():
    run = TransformerRun(build_experiment(equation="x + F(Norm(x))").plans[0])
    times = interleaved({"typed": run.advance, "pre": trained(0).advance})
    ratio = times["typed"] / times["pre"]
    report("A typed x + F(Norm(x)), against pre", f"{ratio:.2f}×", "1.05×", ratio <= 1.05)


def collapse():
    for depth, lr in ((6, 1e-2), (24, 0.1)):
        healthy, collapsed = (
            trained(900, placement="post", depth=depth, lr=rate, init=init)
            for rate, init in ((1e-3, "gpt2"), (lr, "xavier"))
        )
        assert (healthy.tracker.verdict, collapsed.tracker.verdict) == ("learning", "collapsed")
        times = interleaved({"healthy": healthy.advance, "collapsed": collapsed.advance})
        ratio = times["collapsed"] / times["healthy"]
        report(f"A collapsed run's step, depth {depth}", f"{ratio:.2f}×", "1.1×", ratio <= 1.1)


def scaling():
    def cost(values, touch):
        def work():
            if touch:
                Path(values["text"]).touch()  # so that it is read again
            experiment = build_experiment(**{"placement": "pre", "steps": 100} | values)
            history = History(experiment.plans[0])
            for record in Race(experiment.plans, Watch(diagnostics=True), rewindable=True):
                history.add(record)

        return work

    def peak(work):
        tracemalloc.start()
        work()
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    with tempfile.TemporaryDirectory() as folder:
        texts = [Path(folder, f"{size}.txt") for size in (19, 190)]  # 5 and 50 MB
        for path in texts:
            path.write_text(write_stories() * int(path.stem))
        for key, values in (("steps", (100, 1000)), ("depth", (6, 60)), ("text", texts)):
            works = {value: cost({key: value}, key == "text") for value in values}
            small, large = interleaved(works, rounds=7).values()
            memory = peak(works[values[1]]) / peak(works[values[0]])
            report(
                f"Ten times the {key}",
                f"time {large / small:.1f}×, memory {memory:.1f}×",
                "11×",
                max(large / small, memory) <= 11,
            )


def cores():
    times = {1: [], 2: []}
    for _ in range(3):
        for jobs, seconds in times.items():
            start = time.perf_counter()
            sweep(build_experiment(steps=200), jobs=jobs)
            seconds.append(time.perf_counter() - start)
    two, ratio = median(times[2]), median(a / b for a, b in zip(*times.values(), strict=True))
    report("Default sweep on two cores", f"{two:.1f} s", "10 s", two < 10)
    report("– against one core", f"{ratio:.2f}×", "1.7×", ratio >= 1.7)


def main():
    for measure in (diagnostics, typed_equation, collapse, scaling, cores):
        measure()
