"""Builds the self-contained app for this system: python .ci/build_app.py [FOLDER]"""

import shutil
import sys
import sysconfig
import tempfile
from importlib.metadata import distribution
from pathlib import Path

import PyInstaller.__main__
from packaging.requirements import Requirement
from PySide6.QtGui import QImageReader

CHECKOUT = Path(__file__).resolve().parents[1]
QT_NOTICE = """\
Qt and PySide6 are used unchanged, as shared libraries, under the GNU Lesser General Public License,
version 3: https://www.gnu.org/licenses/lgpl-3.0.html. You may replace them in this app's folder.
Their source is at https://download.qt.io/official_releases/, and the notices of the parts inside
them are at https://doc.qt.io/qt-6/licenses-used-in-qt.html.
"""


def dependencies(name):
    for requirement in map(Requirement, distribution(name).requires or ()):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            yield requirement.name
            yield from dependencies(requirement.name)


def licence_notices():
    parts = [QT_NOTICE]
    for name in sorted({*dependencies("normlab"), "pyinstaller"}):
        package = distribution(name)
        licence = package.metadata["License-Expression"] or package.metadata["License"] or ""
        files = [
            file
            for file in package.files
            if file.name.upper().startswith(("LICEN", "COPYING", "NOTICE"))
            or "licenses" in file.parts[1:2]  # such as those of the libraries inside pdfium
        ]
        texts = [file.locate().read_text(encoding="utf-8", errors="replace") for file in files]
        parts.append("\n\n".join([f"{name} {package.version}\n{licence}", *texts]))
    homes = sysconfig.get_path("stdlib"), sys.base_prefix
    python = [
        path.read_text(encoding="utf-8")
        for home in homes
        for path in Path(home).glob("LICENSE*.txt")
    ]
    return f"\n\n{'=' * 80}\n".join(
        [*parts, "\n\n".join([f"Python {sys.version.split()[0]}\nPSF-2.0", *python[:1]])]
    )


def main(target):
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for folder in ("docs", "engine", "gui", "resources"):
            shutil.copytree(
                CHECKOUT / folder,
                scratch / "normlab" / folder,
                ignore=shutil.ignore_patterns("__pycache__"),
            )
        for file in ("main.py", "README.md", "CHANGELOG.md"):
            shutil.copy(CHECKOUT / file, scratch / "normlab")
        shutil.copy(CHECKOUT / ".ci/normlab.spec", scratch)
        (scratch / "normlab/__init__.py").touch()
        (scratch / "start.py").write_text(
            "from normlab.main import main\nraise SystemExit(main())\n"
        )
        (scratch / "LICENCES.txt").write_text(licence_notices(), encoding="utf-8")
        icon = QImageReader(str(CHECKOUT / "resources/icon.svg"))
        icon.setScaledSize(icon.size() * (512 / icon.size().width()))
        assert icon.read().save(str(scratch / "icon.png"))
        options = (
            "--noconfirm",
            "--log-level=WARN",
            f"--distpath={target}",
            f"--workpath={scratch / 'work'}",
        )
        PyInstaller.__main__.run([str(scratch / "normlab.spec"), *options])
        shutil.copy(scratch / "LICENCES.txt", target / "NormLab")
    print(f"Built {target / 'NormLab'}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else CHECKOUT / "dist").resolve())
