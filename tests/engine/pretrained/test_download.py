import errno
import os
import shutil
import subprocess
import sys
from contextlib import closing

import pytest
from huggingface_hub import constants, hf_hub_download

from normlab.engine import NotDownloaded, build_experiment, train
from normlab.engine.pretrained.download import (
    DownloadFailed,
    bytes_to_fetch,
    download,
    files_to_fetch,
)
from normlab.engine.pretrained.folder import WEIGHTS
from normlab.engine.pretrained.releases import RELEASES, cache_root, place_of
from tests.hub import PART, damage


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


@pytest.mark.parametrize("resumes", [True, False])
def test_a_stalled_download_is_cancelled_and_resumed(hub, resumes):
    cancel_part_way(hub)
    left = bytes_to_fetch(files_to_fetch(["gpt2"]))
    assert left == RELEASES["gpt2"].files[WEIGHTS].size - PART
    hub.resumes = resumes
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


def test_a_dropped_connection_is_taken_up_again_while_that_gets_anywhere(hub):
    hub.troubles = ["drop", "drop", "mute"]
    with pytest.raises(DownloadFailed, match=r"cannot reach 127.* check the network"):
        get()
    get()
    assert (files_to_fetch(["gpt2"]), starts(hub)) == ([], [0, PART, 2 * PART, 2 * PART])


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


def test_offline_mode_is_obeyed(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(DownloadFailed, match="HF_HUB_OFFLINE is set"):
        get()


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
