import compileall
import multiprocessing
import os
import tempfile
from pathlib import Path

if os.name != "nt":  # on Windows that platform has no fonts
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ["HF_HUB_OFFLINE"] = "1"  # only the fixture `hub` lifts this, for a stand-in

import pytest
from hypothesis import settings

from normlab.engine.text import corpus
from normlab.engine.training import costs
from tests.helpers import ROOT

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_sessionstart():
    """As installing does. Where Python keeps no bytecode, each new process would compile it all."""
    if "PYTEST_XDIST_WORKER" not in os.environ:
        for package in ("engine", "gui"):
            compileall.compile_dir(ROOT / package, quiet=2)


@pytest.fixture(scope="session")
def homes(tmp_path_factory):
    """They have a folder of their own, as each `mktemp` lists all that were made before it."""
    return tmp_path_factory.mktemp("homes")


@pytest.fixture(autouse=True)
def private_home(homes, monkeypatch):
    """No test touches the user's own settings or cache."""
    home = Path(tempfile.mkdtemp(dir=homes))
    monkeypatch.setenv("NORMLAB_HOME", str(home))
    return home


@pytest.fixture(autouse=True)
def small_computer(request, monkeypatch):
    """The memory limit is 4 GB, whatever the computer has."""
    if not request.node.get_closest_marker("released_models"):
        monkeypatch.setattr(costs, "total_memory", lambda: 6 * costs.GIGABYTE)


@pytest.fixture(autouse=True)
def no_models(request, private_home, monkeypatch):
    """Only the tests of the released models see what the user has downloaded."""
    if not request.node.get_closest_marker("released_models"):
        monkeypatch.setenv("HF_HUB_CACHE", str(private_home / "models"))
        monkeypatch.setattr(corpus, "_recent", {})  # A text cut earlier would hide a missing model.


@pytest.fixture
def hub(tmp_path_factory, monkeypatch):
    """The releases are tiny, and a server on this computer has them."""
    from tests.hub import standing_in

    with standing_in(tmp_path_factory.mktemp("hub"), monkeypatch) as server:
        yield server


@pytest.fixture
def warm_workers(monkeypatch):
    """Workers are still new processes, but forks of one that has made its imports already.

    That saves half a second each. On Windows they are spawned all the same.
    """
    if "forkserver" in multiprocessing.get_all_start_methods():
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["normlab.engine", "tests.warm_start"])
        monkeypatch.setattr(multiprocessing, "get_context", lambda method=None: context)


@pytest.fixture(autouse=True)
def usual_workers(request):
    """A fork has the environment of an earlier test, so it would not find this test's models."""
    markers = {marker.name for marker in request.node.iter_markers()}
    if not (markers & {"spawns", "released_models"} or "hub" in request.fixturenames):
        request.getfixturevalue("warm_workers")
