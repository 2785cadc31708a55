"""The page's main paths in Firefox and WebKit, as Debian has them.

They need no driver: a script within the page takes the steps, and sends what it saw to this test.
"""

import json
import os
import shutil
import signal
import subprocess
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Event, Thread
from urllib.parse import unquote

import pytest
from helpers import example

import corank

pytestmark = pytest.mark.browser
STEPS = b"<script>%s</script>" % Path(__file__).with_name("steps.js").read_bytes()


def command_of(name, profile):
    if name == "firefox":
        program = shutil.which("firefox-esr") or shutil.which("firefox")
        return program and [program, "--headless", "--no-remote", "--profile", profile]
    program = next(Path("/usr/lib").glob("*/webkit2gtk-*/MiniBrowser"), None)
    return program and shutil.which("xvfb-run") and ["xvfb-run", "--auto-servernum", program]


@pytest.mark.parametrize("name", ["firefox", "webkit"])
def test_main_paths(name, tmp_path):
    if not (command := command_of(name, tmp_path)):
        pytest.skip(f"there is no {name}")
    result = corank.assess(*example(300), structure=True)
    page, seen, done = result.report(tmp_path / "r.html").read_bytes(), {}, Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            if self.path.startswith("/seen?"):
                seen.update(json.loads(unquote(self.path.partition("?")[2])))
                done.set()
            else:
                self.wfile.write(page.replace(b"<body>", b"<body>" + STEPS))

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        address, home = f"http://127.0.0.1:{server.server_port}/", {"HOME": str(tmp_path)}
        with subprocess.Popen(
            [*command, address], env=os.environ | home, start_new_session=True
        ) as browser:
            try:
                assert done.wait(90)
            finally:
                os.killpg(browser.pid, signal.SIGTERM)
                server.shutdown()

    neighbours = result.neighbours(57, k=37)
    assert seen["errors"] == []
    assert seen["frame"][0] == seen["frame"][1] > 250
    assert seen["kept"] == result.q_nx.at(37)
    assert seen["torn"] == neighbours.index[neighbours.kind == "torn"].tolist()
    assert (seen["state"], seen["moved"]) == ("#k=37&point=57", True)
    assert seen["csv"] == len(neighbours) + 2
    assert seen["png"] > 20_000
    assert seen["worst"] == [result.pointwise().auc.idxmin()]
