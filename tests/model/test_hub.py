"""The first download, from a hub of our own on loopback."""

import os
import pty
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from md2e_core.model import hub

# timm imports the hub's client first, as it does in training.
DOWNLOAD = """
import huggingface_hub.constants, md2e_core.cli
md2e_core.cli.main(["prepare", "--model", "large"])
"""


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.asked.append((self.path, self.headers["User-Agent"]))
        self.send_response(200)
        self.send_header("X-Repo-Commit", hub.REVISIONS["large"])
        self.send_header("ETag", '"wrong"')
        self.send_header("Content-Length", "1000")
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(bytes(1000))


def test_a_download_is_pinned_checked_shown_and_reports_nothing(tmp_path):
    server = HTTPServer(("127.0.0.1", 0), Hub)
    server.asked = []
    threading.Thread(target=server.serve_forever, daemon=True).start()
    environment = {k: v for k, v in os.environ.items() if not k.startswith("HF_")} | {
        "HF_HOME": str(tmp_path),
        "HF_HUB_ETAG_TIMEOUT": str(10**9),
        "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
        "no_proxy": "127.0.0.1",
    }
    screen, terminal = pty.openpty()
    subprocess.run(["stty", "cols", "120", "rows", "24"], stdin=terminal, check=True)
    subprocess.run([sys.executable, "-c", DOWNLOAD], env=environment, stderr=terminal, timeout=120)
    server.shutdown()
    shown = os.read(screen, 1 << 16).decode()
    assert "(1218 MB)" in shown and "100%" in shown and "encoder is damaged" in shown
    assert server.asked
    for path, agent in server.asked:
        assert hub.REVISIONS["large"] in path and "torch" not in agent
