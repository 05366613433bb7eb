import errno
import os
import shutil
import subprocess
import sys
import time
from contextlib import closing
from email.utils import formatdate
from types import SimpleNamespace

import pytest
from huggingface_hub import constants, hf_hub_download, scan_cache_dir

from normlab.engine import NotDownloaded, build_experiment, train
from normlab.engine.pretrained import download as downloading
from normlab.engine.pretrained.download import bytes_to_fetch, download, files_to_fetch
from normlab.engine.pretrained.folder import WEIGHTS
from normlab.engine.pretrained.releases import RELEASES, cache_root, model_folder, place_of
from normlab.engine.pretrained.transfer import DownloadFailed
from tests.hub import PAGE, PART, damage


def get():
    return list(download(files_to_fetch(["gpt2"])))


def starts(hub):
    return [start for file, start in hub.asked if file == WEIGHTS]


def until_stalled(hub):
    hub.troubles, release = ["stall"], RELEASES["gpt2"]
    steps = download(files_to_fetch(["gpt2"]))
    next(p for p in steps if p.done == release.size - release.files[WEIGHTS].size + PART)
    return closing(steps)


def cancel_part_way(hub):
    with until_stalled(hub):
        pass


def test_a_model_trains_once_it_is_downloaded_and_then_needs_no_network(hub):
    experiment, release = build_experiment(pretrained="gpt2", steps=2), RELEASES["gpt2"]
    with pytest.raises(NotDownloaded, match="normlab download gpt2"):
        list(train(experiment))
    assert hub.asked == []
    assert get()[-1] == (release.size, release.size)
    assert (get(), len(list(train(experiment))), len(hub.asked)) == ([], 2, 3)
    found = hf_hub_download(
        release.repository,
        WEIGHTS,
        revision=release.revision,
        cache_dir=cache_root(),
        local_files_only=True,
    )
    assert os.path.samefile(found, place_of("gpt2", WEIGHTS))


@pytest.mark.parametrize("states_length", [True, False])
@pytest.mark.parametrize("resumes", [True, False])
def test_a_stalled_download_is_cancelled_and_resumed(hub, resumes, states_length):
    cancel_part_way(hub)
    left = bytes_to_fetch(files_to_fetch(["gpt2"]))
    assert left == RELEASES["gpt2"].files[WEIGHTS].size - PART
    hub.resumes, hub.states_length = resumes, states_length
    get()
    assert (files_to_fetch(["gpt2"]), starts(hub)) == ([], [0, PART])


def test_a_second_download_waits_for_the_first(hub):
    with until_stalled(hub):
        second = download(files_to_fetch(["gpt2"]))
        for _ in range(3):
            next(second)
        assert starts(hub) == [0]
    list(second)
    assert (files_to_fetch(["gpt2"]), starts(hub)) == ([], [0, PART])


@pytest.mark.parametrize("states_length", [True, False])
def test_a_dropped_connection_is_taken_up_again_while_that_gets_anywhere(hub, states_length):
    hub.troubles, hub.states_length = ["drop", "mute", "drop", "mute", "reset"], states_length
    with pytest.raises(DownloadFailed, match=r"cannot reach 127.* check the network"):
        get()
    get()
    assert (files_to_fetch(["gpt2"]), starts(hub)) == ([], [0, PART, PART, *[2 * PART] * 3])


@pytest.fixture
def clock(monkeypatch):
    """Waiting takes no time, and is counted."""
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(downloading, "time", clock)
    return clock


@pytest.mark.parametrize(
    "trouble",
    ["reset", (429, {}, b""), (500, {}, b""), (503, {}, PAGE)],
    ids=lambda each: str(each[0]),
)
def test_passing_trouble_is_waited_out_for_longer_each_time(hub, clock, monkeypatch, trouble):
    monkeypatch.setattr(downloading, "RETRY_WAITS", (1, 2, 4))
    hub.troubles = [trouble] * 2
    get()
    assert (files_to_fetch(["gpt2"]), starts(hub), round(clock.now)) == ([], [0, 0, 0], 3)


@pytest.mark.parametrize("form", ["seconds", "date", "nonsense"])
def test_a_server_is_left_alone_for_as_long_as_it_asks(hub, clock, form):
    forms = {"seconds": 40, "date": formatdate(time.time() + 40, usegmt=True), "nonsense": "soon"}
    hub.troubles = [(429, {"Retry-After": forms[form]}, b"")]
    get()
    assert clock.now == pytest.approx(0 if form == "nonsense" else 40, abs=10)


def test_a_wait_can_be_cancelled_and_a_long_one_is_not_begun(hub, clock):
    hub.troubles = [(429, {"Retry-After": seconds}, b"") for seconds in (40, 3600)]
    with closing(download(files_to_fetch(["gpt2"]))) as steps:
        next(step for step in steps if clock.now)
    with pytest.raises(DownloadFailed, match=r"HTTP 429.*try again in 60 minutes"):
        get()
    assert (starts(hub), clock.now < 1) == ([0, 0], True)


@pytest.mark.parametrize(
    ("status", "headers"),
    [
        (200, {"Content-Length": len(PAGE)}),
        (200, {"Content-Type": "text/html"}),
        (200, {}),
        (206, {"Content-Length": len(PAGE)}),
        (511, {}),
    ],
    ids=str,
)
def test_a_sign_in_page_leaves_the_kept_part_as_it_was(hub, status, headers):
    cancel_part_way(hub)
    hub.troubles = [(status, headers, PAGE)]
    with pytest.raises(DownloadFailed, match="sign in"):
        get()
    get()
    assert (files_to_fetch(["gpt2"]), starts(hub)) == ([], [0, PART, PART])


def refs():
    """Pruning deletes each revision that has none."""
    cache = scan_cache_dir(cache_root())
    assert not cache.warnings
    return {each.commit_hash: each.refs for repo in cache.repos for each in repo.revisions}


@pytest.mark.parametrize(
    "use", [get, lambda: next(train(build_experiment(pretrained="gpt2")))], ids=["get", "train"]
)
def test_a_ref_saves_a_model_from_pruning_and_leaves_the_users_own_alone(hub, use):
    ours, theirs, folder = RELEASES["gpt2"].revision, "a" * 40, model_folder("gpt2")
    get()
    assert refs() == {ours: {"normlab"}}
    (folder / "refs" / "normlab").unlink()
    (folder / "snapshots" / theirs).mkdir()
    (folder / "refs" / "main").write_text(theirs)
    use()
    assert refs() == {ours: {"normlab"}, theirs: {"main"}}


def test_a_file_that_arrives_damaged_is_never_kept(hub):
    hub.troubles = ["garble"]
    with pytest.raises(DownloadFailed, match=r"GPT-2's model.safetensors arrived damaged"):
        get()
    assert not place_of("gpt2", WEIGHTS).exists()
    get()
    assert starts(hub) == [0, 0]


def test_damage_to_a_kept_part_or_a_cached_file_is_mended(hub):
    cancel_part_way(hub)
    damage(*cache_root().rglob("*.incomplete"))
    get()
    damage(place_of("gpt2", WEIGHTS))
    assert files_to_fetch(["gpt2"]) == [("gpt2", WEIGHTS)]
    get()
    assert (files_to_fetch(["gpt2"]), starts(hub)) == ([], [0, PART, 0, 0])


@pytest.mark.parametrize(
    ("status", "words"), [(403, "refused to give"), (404, "refused to give"), (503, "busy")]
)
def test_a_refusal_is_told_from_passing_trouble(hub, status, words):
    hub.status = status
    with pytest.raises(DownloadFailed, match=f"{words}.*HTTP {status}"):
        get()


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (("1", "0"), "while HF_HUB_OFFLINE is set"),
        (("", "true"), "while TRANSFORMERS_OFFLINE is set"),
        (("1", "1"), "while HF_HUB_OFFLINE and TRANSFORMERS_OFFLINE are set"),
    ],
)
def test_offline_mode_is_obeyed_and_its_switch_named(hub, monkeypatch, values, words):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setenv("HF_HUB_OFFLINE", values[0])
    monkeypatch.setenv("TRANSFORMERS_OFFLINE", values[1])
    with pytest.raises(DownloadFailed, match=words):
        get()
    assert hub.asked == []


def test_a_full_disk_is_found_beforehand_or_on_the_way(hub, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        usage = shutil.disk_usage(".")._replace(free=10)
        patch.setattr(shutil, "disk_usage", lambda _: usage)
        with pytest.raises(DownloadFailed, match=r"needs 1 MB.* only 0 MB free"):
            get()
    assert hub.asked == []
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(DownloadFailed, match=r"cannot write into .*No space left"):
        get()


def test_the_cache_is_the_librarys_own_and_is_found_without_it(monkeypatch):
    code = """
import importlib, os, sys, pathlib
from normlab.engine.pretrained import download, releases
releases.is_downloaded("gpt2")
assert "huggingface_hub" not in sys.modules
from huggingface_hub import constants
names = "XDG_CACHE_HOME", "HF_HOME", "HUGGINGFACE_HUB_CACHE", "HF_HUB_CACHE"
for name in names:
    os.environ.pop(name, None)
for name in ("UNRELATED", *names):
    os.environ[name] = f"~/{name}"
    assert releases.cache_root() == pathlib.Path(importlib.reload(constants).HF_HUB_CACHE), name
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
