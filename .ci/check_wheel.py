"""Checks an installed wheel: one top-level name, all files but the answers, and no Qt in engine."""

import sys
import zipfile
from pathlib import Path

from normlab import engine

wheel, checkout = sys.argv[1], Path(sys.argv[2])
names = set(zipfile.ZipFile(wheel).namelist())
assert {name.split("/")[0] for name in names if ".dist-info/" not in name} == {"normlab"}

answers = checkout / "docs/answers.md"
assert answers.is_file()
assert not [name for name in names if name.endswith(answers.name)], "the answers are in the wheel"

sources = [
    path.relative_to(checkout).as_posix()
    for folder in ("docs", "engine", "gui", "resources")
    for path in (checkout / folder).rglob("*")
    if path.suffix in (".py", ".toml", ".svg", ".md", ".gif", ".ipynb") and path != answers
]
missing = [source for source in (*sources, "README.md") if f"normlab/{source}" not in names]
assert sources
assert not missing, f"not in the wheel: {missing}"

assert len(list(engine.train(engine.build_experiment(steps=2)))) == 4
assert not [module for module in sys.modules if module.startswith(("PySide6", "pyqtgraph"))]
