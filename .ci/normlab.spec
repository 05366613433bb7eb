# PyInstaller's recipe for all three systems. build_app.py lays out the folder that it runs in.
import os
import runpy
import sys

from PyInstaller.utils.hooks import (
    collect_all,
    collect_data_files,
    collect_dynamic_libs,
    collect_submodules,
)

version = runpy.run_path(f"{SPECPATH}/normlab/engine/base/version.py")["VERSION"]
manual = sorted(set(os.listdir(f"{SPECPATH}/normlab/docs")) - {"answers.md"})  # Students get this.
chardet_data, chardet_binaries, chardet_modules = collect_all("chardet")
analysis = Analysis(
    ["start.py"],
    pathex=[SPECPATH],
    binaries=[*chardet_binaries, *collect_dynamic_libs("pypdfium2_raw")],  # loaded by its path
    datas=[
        ("normlab/resources", "normlab/resources"),
        ("normlab/README.md", "normlab"),  # Help shows this and the docs
        ("normlab/CHANGELOG.md", "normlab"),
        *((f"normlab/docs/{page}", "normlab/docs") for page in manual),
        ("normlab/engine", "normlab/engine"),  # stored cells are keyed by this source
        ("LICENCES.txt", "."),
        *chardet_data,
        *collect_data_files("pypdfium2", includes=["version.json"]),  # read on import
        *collect_data_files("pypdfium2_raw", includes=["version.json"]),
    ],
    hiddenimports=[
        *chardet_modules,
        *collect_submodules("wakepy"),
        "huggingface_hub.file_download",  # the package imports its parts by name, on first use
        "huggingface_hub.utils._http",
    ],
    runtime_hooks=[*filter(None, [os.environ.get("RUNTIME_HOOK")])],  # only .ci/windows sets one
    excludes=[
        *("tkinter", "torch", "jax", "matplotlib", "scipy", "pytest", "mypy", "PyQt5", "PyQt6"),
        *("transformers", "hf_xet"),  # which huggingface_hub can use, but not for NormLab
        *("IPython", "ipywidgets", "pandas", "dask"),  # and these tqdm can use, in a notebook
    ],
)
code = PYZ(analysis.pure)
programs = [
    EXE(code, analysis.scripts, exclude_binaries=True, name=name, console=console, icon="icon.png")
    for name, console in (("NormLab", False), ("normlab-cli", True))
]
folder = COLLECT(*programs, analysis.binaries, analysis.datas, name="NormLab")
if sys.platform == "darwin":
    BUNDLE(
        folder,
        name="NormLab.app",
        icon="icon.png",
        bundle_identifier="normlab",
        version=version,
        info_plist={
            "CFBundleExecutable": "NormLab",
            "LSBackgroundOnly": False,
            "NSHighResolutionCapable": True,
        },
    )
