"""A sweep's files. summary.json holds every cell, so that it opens again without training."""

import json
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from normlab.engine.base.errors import InputError, located
from normlab.engine.base.files import MEGABYTE, make_folder, read_bytes
from normlab.engine.base.values import format_value
from normlab.engine.formats.configs import is_json_results
from normlab.engine.formats.custom_migration import CustomAxes
from normlab.engine.formats.experiment_file import parse_experiment, portable_toml
from normlab.engine.formats.migrations import STORED_SCHEMA
from normlab.engine.formats.outputs import Row, write_csv, write_json
from normlab.engine.formats.schema import FORMAT, check_format, clean_table
from normlab.engine.formats.syntax import parse_toml
from normlab.engine.studies.cell import CellResult
from normlab.engine.studies.layout import CELL_KEYS, LR, SEED, Cell
from normlab.engine.studies.result import OUTCOME_COLUMNS, Finished, SweepResult, at

SUMMARY = "summary.json"
_MAX_SUMMARY_BYTES = 120 * MEGABYTE  # The largest grid takes about 85.


def holds_sweep(path: Path) -> bool:
    if path.is_dir():
        return (path / SUMMARY).is_file()
    return path.name == "sweep.csv" or is_json_results(path)


def write_sweep(result: SweepResult, folder: Path) -> None:
    make_folder(folder)
    layout, everything = result.layout, result.cells | result.edge_cells

    def spelled(row: Row) -> list[object]:
        return [format_value(v) if isinstance(v, bool) else v for v in row.values()]

    def entry(cell: Cell) -> dict[str, Any]:
        places = {"at": list(layout.index(cell)[SEED + 1 :])} if layout.others else {}
        return (
            dict(zip(CELL_KEYS, cell, strict=False))
            | layout.other_values(cell)
            | places
            | everything[cell].to_json()
        )

    header = dict.fromkeys(
        ["run", "lr", "depth", "seed", *OUTCOME_COLUMNS, "model", *layout.others]
    )
    for name, cells in (("sweep.csv", result.cells), ("edge.csv", result.edge_cells)):
        if cells or name == "sweep.csv":
            write_csv(folder / name, list(header), map(spelled, result.rows_of(cells)))
    summary = {
        "format": FORMAT,
        "runs": [each.columns() for each in result.summary()],
        "experiment": portable_toml(result.experiment),
        "cells": [*map(entry, sorted(everything))],
    }
    write_json(folder / SUMMARY, summary)


def _check_proportions(data: bytes) -> None:
    """Other JSON can take twenty times its size in memory, so it is refused unparsed."""
    cells, series = data.count(b'"curve"'), data.count(b'"best_lr"')
    spare = 300_000  # for the experiment's own text, and for UTF-16, in which no cell is counted
    most = {
        b",": min(120 * cells + 60 * series, 10_000_000),
        b'"': min(120 * cells + 120 * series, 5_000_000),
        b"[": min(3 * cells + series, 400_000),
        b"{": min(cells + series, 100_000),
    }
    if any(data.count(mark) > count + spare for mark, count in most.items()):
        raise ValueError("it has too many values for its cells")


def read_sweep(path: Path, text_folders: Sequence[Path] = ()) -> SweepResult:
    """`path` is the summary, the folder that holds it, or the sweep.csv beside it."""
    if path.suffix.lower() != ".json" or path.is_dir():
        path = (path if path.is_dir() else path.parent) / SUMMARY
    data = read_bytes(path, _MAX_SUMMARY_BYTES)

    def unpacked(entry: dict[str, Any]) -> Any:
        """Done while parsing, which also lets other threads run."""
        if "curve" not in entry:
            return entry
        cell = int(entry["run"]), int(entry["depth"]), float(entry["lr"]), int(entry["seed"])
        return cell, tuple(entry.get("at", ())), CellResult.from_json(entry)

    with located(path.name):
        try:
            _check_proportions(data)
            text = data.decode(json.detect_encoding(data))
            del data
            # Curves are rounded, so most of their numbers can be shared.
            summary = json.loads(text, object_hook=unpacked, parse_float=lru_cache(2**16)(float))
            del text
            check_format(summary)
            result = SweepResult(
                parse_experiment(summary["experiment"], [path.parent, *text_folders])
            )
            axes = result.layout.values[0][SEED + 1 :]
            custom = CustomAxes(clean_table(parse_toml(summary["experiment"]), STORED_SCHEMA))
            for start, stored_places, outcome in summary["cells"]:
                places = custom.places(stored_places) if custom.keys else stored_places
                cell = Cell([*start, *(axis[i] for axis, i in zip(axes, places, strict=True))])
                if not cell.lr > 0 or -1 in at(result.layout.index(cell), LR, 0):
                    raise ValueError("a cell lies outside the grid")
                result.add(Finished(cell, outcome, stored=True))
        except InputError:
            raise
        except (
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            ArithmeticError,
            RecursionError,
        ) as error:
            raise InputError(
                "these are not the results of a NormLab sweep, or they are damaged"
            ) from error
    return result
