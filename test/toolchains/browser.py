"""Runs pages in headless Chromium, on WebGPU in software."""

import base64
import contextlib
import http.server
import inspect
import json
import os
import queue
import shutil
import signal
import subprocess
import threading
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import ruda

EXAMPLE = Path(__file__).parents[2] / "examples/web"

_FLAGS = "--headless", "--no-sandbox", "--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader"
_QUIET = "--disable-background-networking", "--disable-component-update", "--no-first-run", "--no-proxy-server"

_LAUNCHES = """
import { load, open, read } from "./ruda.js";
const jobs = await (await fetch("jobs.json")).json(), results = [];
const device = await open(jobs.map((job) => job.signature));
for (const { code, signature, extents, given } of jobs) {
  const result = { printed: [], tensors: {} };
  console.log = (line) => result.printed.push(line);
  const tensors = Object.entries(given).filter(([, tensor]) => tensor.shape);
  for (const [, tensor] of tensors) {
    const bytes = Uint8Array.fromBase64(tensor.bytes), { STORAGE, COPY_SRC, COPY_DST } = GPUBufferUsage;
    tensor.buffer = device.createBuffer({ size: bytes.length, usage: STORAGE | COPY_SRC | COPY_DST });
    device.queue.writeBuffer(tensor.buffer, 0, bytes);
  }
  try {
    await (await load(device, code, signature))(given, extents ?? undefined);
  } catch (error) {
    result.error = error.message;
  }
  for (const [name, { buffer }] of tensors) {
    result.tensors[name] = new Uint8Array(await read(device, buffer)).toBase64();
  }
  results.push(result);
}
return results;
"""


def run(folder, script):
    """What the body of an async function returns, on a page that is served from the folder."""
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    answers = queue.Queue()

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_POST(self):
            answers.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    imports = [line for line in script.splitlines() if line.startswith("import ")]
    body = "\n".join(line for line in script.splitlines() if line not in imports)
    (folder / "test.html").write_text(f"""<!doctype html><body><script type="module">{"".join(imports)}
        const answer = await (async () => {{ {body} }})().then((value) => ({{ value }}), (e) => ({{ error: e.stack }}));
        fetch("answer", {{ method: "POST", body: JSON.stringify(answer) }});</script>""")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page, profile = f"http://127.0.0.1:{server.server_port}/test.html", f"--user-data-dir={folder / 'profile'}"
        # It brings its own Vulkan loader and driver.
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("VK_", "LD_"))}
        command = [chromium, *_FLAGS, *_QUIET, "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", profile]
        with subprocess.Popen(
            [*command, page], env=environment, stderr=subprocess.DEVNULL, start_new_session=True
        ) as process:
            try:
                answer = answers.get(timeout=600)
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                server.shutdown()
    assert "error" not in answer, answer["error"]
    return answer["value"]


class Job:
    """A launch on dense arrays and numbers. Its form is `over`, `blocks`, or the `piece` of its last array."""

    def __init__(self, function, *arguments, over=None, blocks=None, piece=None, arch="web", **constants):
        kernel, given = ruda.kernel(function), list(arguments)
        self.named = dict(zip(inspect.signature(function).parameters, arguments, strict=False))
        if piece:
            given[-1] = ruda.partition(given[-1], piece)
        launch = kernel if piece else kernel[blocks] if blocks else kernel.over(over)
        self.compiled = launch.compile(*given, *constants.values(), target="wgsl", arch=arch)
        self.extents = None if piece else np.atleast_1d(blocks[0] if blocks else over).tolist()

    def described(self):
        def argument(value):
            if not isinstance(value, np.ndarray):
                return value
            padded = value.tobytes() + bytes(16 - value.nbytes % 16)
            return {"shape": value.shape, "bytes": base64.b64encode(padded).decode()}

        given = {name: argument(value) for name, value in self.named.items()}
        return {
            "code": self.compiled.code,
            "signature": self.compiled.signature,
            "extents": self.extents,
            "given": given,
        }


def launch_all(folder, jobs):
    """Each job's arrays get their results. Gives what each printed, and its error if it had one."""
    shutil.copy(EXAMPLE / "ruda.js", folder)
    (folder / "jobs.json").write_text(json.dumps([job.described() for job in jobs]))
    results = run(folder, _LAUNCHES)
    for job, result in zip(jobs, results, strict=True):
        # An array that is passed twice is bound under its first name.
        for name, text in reversed(result.pop("tensors").items()):
            array = job.named[name]
            array[...] = np.frombuffer(base64.b64decode(text), array.dtype, array.size).reshape(array.shape)
    return results
