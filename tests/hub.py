"""A stand-in for the hub, on this computer, with tiny checkpoints for its releases."""

import hashlib
import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from huggingface_hub import constants

from normlab.engine.pretrained.folder import CONFIG, WEIGHTS
from normlab.engine.pretrained.releases import RELEASES, File
from tests.checkpoints import write_checkpoint

PART = 1000  # the bytes of weights that a stalling or dropping server sends


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, file = self.server, self.path.rpartition("/")[2]
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        hub.asked.append((file, start))
        if hub.status or self.path not in hub.files:
            self.send_error(hub.status or 404)
            return
        start = start if hub.resumes else 0
        body = hub.files[self.path][start:]
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        trouble = hub.troubles.pop(0) if hub.troubles and file == WEIGHTS else None
        with suppress(OSError):
            sent = {"stall": body[:PART], "drop": body[:PART], "mute": b"", "garble": body[::-1]}
            self.wfile.write(sent.get(trouble, body))
        if trouble == "stall":
            hub.closing.wait()

    def log_message(self, *_):
        pass


@contextmanager
def standing_in(folder, monkeypatch):
    hub = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    hub.files, hub.asked, hub.closing = {}, [], threading.Event()
    hub.status, hub.resumes, hub.troubles = None, True, []  # one for each request for weights
    for name, release in RELEASES.items():
        data = {p.name: p.read_bytes() for p in write_checkpoint(folder / name, name).iterdir()}
        files = {f: File(len(data[f]), hashlib.sha256(data[f]).hexdigest()) for f in release.files}
        tiny = release._replace(files=files, config=json.loads(data[CONFIG]))
        monkeypatch.setitem(RELEASES, name, tiny)
        hub.files |= {f"/{tiny.repository}/resolve/{tiny.revision}/{f}": data[f] for f in files}
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    threading.Thread(target=hub.serve_forever, args=[0.01]).start()
    try:
        yield hub
    finally:
        hub.closing.set()
        hub.shutdown()
        hub.server_close()


def damage(path):
    """It keeps its size."""
    data = path.read_bytes()
    path.write_bytes(data[:-4] + bytes(byte ^ 1 for byte in data[-4:]))
