"""NormLab's entry point. Worker processes import it too, so Qt stays out of its top level."""

import sys

INTERRUPTED = 130

try:
    import argparse
    import gc
    import io
    import multiprocessing
    import os
    import signal
    import threading
    from collections.abc import Iterator, Sequence
    from contextlib import contextmanager, suppress
    from dataclasses import replace
    from importlib.machinery import ModuleSpec
    from importlib.util import module_from_spec
    from pathlib import Path
    from types import FrameType
except KeyboardInterrupt:
    sys.exit(INTERRUPTED)

if not __package__ and not getattr(sys, "frozen", False):
    # Run as a script, by a user or a spawned worker: this folder is the package `normlab`.
    _package = ModuleSpec("normlab", None, is_package=True)
    _package.submodule_search_locations = [str(Path(__file__).resolve().parent)]
    sys.modules["normlab"] = module_from_spec(_package)

COMMANDS = {
    "run": "train the runs; writes steps.csv, summary.json and loss.png",
    "sweep": "train the grid; writes sweep.csv, summary.json, sweep.png and map.png",
    "probe": "measure against depth at initialisation; writes probe.csv and probe.png",
    "lessons": "list the lessons, check their claims, or write them as a PDF",
    "practice": "open the window on Practice, or write one student's key",
    "mark": "mark the files that students handed in; writes marks.csv",
    "download": "get the released GPT-1 and GPT-2 ahead of a lecture",
    "launcher": "add NormLab to the desktop's applications",
}
_SOURCE = "an experiment file, lab, a lesson's id, or a PNG that NormLab exported"
_BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")

_ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Terminated(KeyboardInterrupt):
    """A signal, whose number it holds, ends the command as tidily as Ctrl+C does."""


def build_parser(command: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        f"normlab {command}" if command else "normlab",
        description=COMMANDS[command] if command else "Opens the NormLab window.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    if command is None:
        listing = "\n".join(f"  normlab {name:9} {text}" for name, text in COMMANDS.items())
        parser.epilog = f"commands, each with its own --help:\n{listing}"
        parser.add_argument(
            "source",
            nargs="?",
            metavar="SOURCE",
            help=f"{_SOURCE}; also sweep results, a lecture, or a PDF of slides",
        )
        parser.add_argument("--version", action="store_true", help="print the version")
    elif command == "lessons":
        parser.add_argument(
            "source",
            nargs="*",
            metavar="SOURCE",
            help="lessons, lectures or PDFs of slides (default: the built-in lectures)",
        )
        parser.add_argument(
            "--check",
            action="store_true",
            help="rerun the claims; each must hold on 90%% of the seeds",
        )
        parser.add_argument("--seeds", default="0,1,2", help="the seeds to check (default: 0,1,2)")
        parser.add_argument(
            "--pdf", type=Path, metavar="FILE", help="run them, and write a page for each beat"
        )
        parser.add_argument(
            "--handout",
            action="store_true",
            help="with --pdf: print each beat's paragraph under its slide",
        )
    elif command == "download":
        parser.add_argument(
            "names",
            nargs="*",
            metavar="NAME",
            help="gpt1 or gpt2 (default: those that the built-in lectures use)",
        )
    elif command == "practice":
        parser.add_argument(
            "--key", metavar="STUDENT", help="write key.csv and the cases of this name or number"
        )
        parser.add_argument(
            "--out", type=Path, metavar="DIR", help="with --key: the folder to write into"
        )
    elif command == "mark":
        parser.add_argument(
            "handed_in",
            nargs="+",
            type=Path,
            metavar="FILE_OR_FOLDER",
            help="students' files, or folders or zips of them",
        )
    elif command != "launcher":
        parser.add_argument("source", metavar="SOURCE", help=_SOURCE)
        parser.add_argument(
            "--format", default="png", help="of the figures: any of png,pdf,svg,gif (default: png)"
        )
    if command in ("run", "sweep", "probe", "mark"):
        parser.add_argument(
            "--out", required=True, type=Path, metavar="DIR", help="the folder to write into"
        )
    if command == "run":
        parser.add_argument(
            "--save-state", action="store_true", help="also write initial weights and batches"
        )
        parser.add_argument(
            "--save-weights", action="store_true", help="also write the trained weights"
        )
        parser.add_argument(
            "--diagnostics",
            action="store_true",
            help="also write diagnostics.csv, signal.png, inside.png and flow.png",
        )
        parser.add_argument(
            "--prompt", metavar="TEXT", help="also write predictions.csv and tokens.png"
        )
    if command in ("run", "sweep", "lessons"):
        parser.add_argument(
            "--jobs", metavar="N", help="processes to use (default, or -1: one a core)"
        )
    if command == "sweep":
        parser.add_argument(
            "--edge",
            action="store_true",
            help="find the edge by bisection; also writes edge.csv and edge.png",
        )
        parser.add_argument("--recompute", action="store_true", help="train stored cells again")
    if command not in ("download", "launcher", "practice", "mark"):
        parser.add_argument(
            "--set",
            action="append",
            default=[],
            metavar="KEY=VALUE",
            help="a setting for every run; wins over the file",
        )
    return parser


def open_window(source: str | None, overrides: dict[str, object], practice: bool = False) -> int:
    from normlab.gui.desktop.system import start_qt

    gc.disable()  # searching while modules load is wasted; the window collects on a timer
    application = start_qt(window=True)
    from normlab.gui.app import launch

    return launch(application, source, overrides, practice)


def lessons(args: argparse.Namespace, overrides: dict[str, object]) -> int:
    from normlab.engine.base.errors import InputError
    from normlab.engine.base.pool import parse_jobs
    from normlab.engine.base.values import Several
    from normlab.engine.formats.lectures import expand, find_outline
    from normlab.engine.settings.table import SETTINGS
    from normlab.gui.terminal import lessons
    from normlab.gui.terminal.download import lessons_with_models
    from normlab.gui.terminal.progress import note

    if args.handout and not args.pdf:
        raise InputError("--handout needs a file to write, as in --pdf handout.pdf --handout")
    outline, jobs = find_outline(args.source), parse_jobs(args.jobs, "--jobs")
    if args.pdf:
        lessons.check_pdf_target(args.pdf, outline)
    items, problems = expand(outline)
    if not items:
        raise InputError("; ".join(problems))
    for problem in problems:
        note(problem)
    status = lessons.BAD_DECK if problems else 0
    if not (args.pdf or args.check):
        lessons.list_lessons(items)
        return status
    kind = Several(SETTINGS["seed"].kind, at_least_one=True)
    seeds = kind.parse("--seeds", args.seeds) if args.check else ()
    items = lessons_with_models(items, args.source, overrides)
    if args.pdf:
        lessons.export_lessons(items, args.pdf, overrides, jobs, args.handout)
    return (lessons.check_lessons(items, seeds, overrides, jobs) if args.check else 0) or status


def practice(student: str | None, out: Path | None) -> int:
    from normlab.engine.base.errors import InputError

    if student is None and out is None:
        return open_window(None, {}, practice=True)
    if student is None or out is None:
        raise InputError('--key and --out go together, as in --key "Ann Lee" --out key')
    from normlab.gui.terminal.marking import key

    return key(student, out)


def write_results(command: str, args: argparse.Namespace, overrides: dict[str, object]) -> int:
    from normlab.engine.base.pool import parse_jobs
    from normlab.engine.base.values import Choice, Several
    from normlab.engine.experiments.view import FORMATS
    from normlab.engine.formats.sources import load_experiment, resolve_source
    from normlab.engine.studies.layout import grid_of
    from normlab.engine.studies.probe import DEFAULT_GRID
    from normlab.gui.terminal import results

    formats = Several(Choice(FORMATS), at_least_one=True).parse("--format", args.format)
    jobs = parse_jobs(getattr(args, "jobs", None), "--jobs")
    saved = load_experiment(args.source)
    experiment = saved.overridden(overrides)
    out = results.Output(args.out, resolve_source(args.source), formats, jobs)
    if command == "run":
        return results.run(
            experiment,
            out,
            save_state=args.save_state,
            save_weights=args.save_weights,
            diagnostics=args.diagnostics,
            prompt=args.prompt,
        )
    if command == "probe":
        grid = experiment.grid or DEFAULT_GRID
        return results.probe_depths(replace(saved, grid=grid).overridden(overrides), out)
    grid = replace(grid_of(experiment), edge=args.edge or grid_of(experiment).edge)
    return results.sweep(replace(saved, grid=grid).overridden(overrides), out, args.recompute)


def dispatch(command: str | None, args: argparse.Namespace) -> int:
    from normlab.engine.base.version import VERSION
    from normlab.engine.formats.experiment_file import parse_overrides

    if command == "launcher":
        from normlab.gui.desktop.launcher import install_launcher

        print(f"Wrote {install_launcher()}")
        return 0
    if command == "download":
        from normlab.gui.terminal.download import download_models

        return download_models(args.names)
    if command == "practice":
        return practice(args.key, args.out)
    if command == "mark":
        from normlab.gui.terminal.marking import mark

        return mark(args.handed_in, args.out)
    overrides = parse_overrides(args.set)
    if command == "lessons":
        return lessons(args, overrides)
    if command:
        return write_results(command, args, overrides)
    if args.version:
        print(f"NormLab {VERSION}")
        return 0
    return open_window(args.source, overrides)


def is_loading(frame: FrameType | None) -> bool:
    """Tell whether the command, whose innermost frame this is, is importing or starting Qt."""
    while frame and frame.f_code is not main.__code__:
        code = frame.f_code
        if code.co_filename.startswith("<frozen importlib") or code.co_name == "start_qt":
            return True
        frame = frame.f_back
    return False


def is_tidying_up() -> bool:
    error = sys.exception()
    while error and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None


@contextmanager
def signals_as_exceptions() -> Iterator[None]:
    """A signal comes again and again until it has ended the command.

    Qt crashes if an exception is raised while it loads, and can swallow one afterwards.
    """
    retries: list[threading.Timer] = []

    def interrupt(number: int, frame: FrameType | None) -> None:
        retries.append(retry := threading.Timer(0.02, signal.raise_signal, [number]))
        retry.start()
        if not is_loading(frame) and not is_tidying_up():
            raise KeyboardInterrupt if number == signal.SIGINT else Terminated(number)

    # A program that calls `main` keeps its own arrangements, and so does nohup.
    usual = {signal.SIGINT: signal.default_int_handler} | dict.fromkeys(
        _ENDING_SIGNALS, signal.SIG_DFL
    )
    on_main_thread = threading.current_thread() is threading.main_thread()
    taken = [each for each in usual if on_main_thread and signal.getsignal(each) is usual[each]]
    for number in taken:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for retry in retries:
            retry.cancel()
        for number in taken:
            signal.signal(number, usual[number])


def run_command(argv: Sequence[str] | None) -> int:
    os.environ.update(dict.fromkeys(_BLAS_THREADS, "1"))  # read as numpy loads, in workers too
    for stream in ("stdout", "stderr"):
        if getattr(sys, stream) is None:  # as in a Windows program with no console
            setattr(sys, stream, io.StringIO())
    multiprocessing.freeze_support()  # in the packaged app, a worker starts here
    if reconfigure := getattr(sys.stdout, "reconfigure", None):
        reconfigure(errors="replace")  # a run's name may not fit the terminal's encoding
    words = list(sys.argv[1:] if argv is None else argv)
    command = words.pop(0) if words and words[0] in COMMANDS else None
    args = build_parser(command).parse_args(words)

    from normlab.engine.base.errors import InputError
    from normlab.engine.base.pool import WorkerDied
    from normlab.engine.pretrained.transfer import DownloadFailed

    try:
        return dispatch(command, args)
    except InputError as error:
        print(f"normlab: {error}", file=sys.stderr)
        return 3 if isinstance(error, DownloadFailed) else 2
    except (WorkerDied, MemoryError) as error:
        print(f"normlab: the work is unfinished: {str(error) or 'out of memory'}", file=sys.stderr)
        return 3
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 3


def main(argv: Sequence[str] | None = None) -> int:
    try:
        with signals_as_exceptions():
            return run_command(argv)
    except Terminated as ending:
        with suppress(OSError):  # After SIGHUP there may be no terminal.
            print("\nnormlab: terminated", file=sys.stderr)
        return 128 + int(ending.args[0])
    except KeyboardInterrupt:
        print("\nnormlab: interrupted", file=sys.stderr)
        return INTERRUPTED


if __name__ == "__main__":
    sys.exit(main())
