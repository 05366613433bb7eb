"""A stand-in for the hub, on this computer, with tiny checkpoints for its releases."""

import hashlib
import json
import socket
import struct
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from huggingface_hub import constants

from normlab.engine.pretrained import download
from normlab.engine.pretrained.folder import CONFIG, WEIGHTS
from normlab.engine.pretrained.releases import RELEASES, File
from tests.checkpoints import write_checkpoint

PART = 1000  # the bytes of weights that a stalling or dropping server sends
PAGE = b"<html>Sign in to use this network.</html>" * 50


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, file = self.server, self.path.rpartition("/")[2]
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        hub.asked.append((file, start))
        if hub.status or self.path not in hub.files:
            self.send_error(hub.status or 404)
            return
        trouble = hub.troubles.pop(0) if hub.troubles and file == WEIGHTS else None
        if trouble == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.rfile.close()
            self.connection.close()
            return
        if isinstance(trouble, tuple):  # a whole answer
            status, headers, body = trouble
        else:
            start = start if hub.resumes else 0
            status, body = 206 if start else 200, hub.files[self.path][start:]
            headers = {"Content-Length": len(body)} if hub.states_length else {}
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        with suppress(OSError):
            sent = {"stall": body[:PART], "drop": body[:PART], "mute": b"", "garble": body[::-1]}
            self.wfile.write(sent.get(str(trouble), body))
        if trouble == "stall":
            hub.closing.wait()

    def log_message(self, *_):
        pass


@contextmanager
def standing_in(folder, monkeypatch):
    hub = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    hub.files, hub.asked, hub.closing = {}, [], threading.Event()
    hub.status, hub.resumes, hub.troubles = None, True, []  # one for each request for weights
    hub.states_length = True
    monkeypatch.setattr(download, "RETRY_WAITS", (0, 0))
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
