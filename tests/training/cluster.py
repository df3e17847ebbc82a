"""Starts real processes: one, or two workers that talk over loopback."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]


class Process(NamedTuple):
    popen: subprocess.Popen
    out: object
    err: object

    def result(self):
        """The JSON lines that it printed, merged, once it has ended well."""
        assert self.popen.wait(timeout=900) == 0, self.messages()[-3000:]
        return self.printed()

    def printed(self):
        lines = Path(self.out.name).read_text().splitlines()
        return {key: value for line in lines for key, value in json.loads(line).items()}

    def messages(self):
        return Path(self.err.name).read_text()


@contextlib.contextmanager
def python(*arguments, **environment):
    with tempfile.NamedTemporaryFile() as out, tempfile.NamedTemporaryFile() as err:
        command, environment = [sys.executable, *map(str, arguments)], os.environ | environment
        popen = subprocess.Popen(command, stdout=out, stderr=err, cwd=ROOT, env=environment)
        try:
            yield Process(popen, out, err)
        finally:
            popen.kill()
            popen.wait()


@contextlib.contextmanager
def two_workers(*arguments):
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        cluster = {"worker": [f"127.0.0.1:{end.getsockname()[1]}" for end in (a, b)]}
    configs = [{"cluster": cluster, "task": {"type": "worker", "index": i}} for i in (0, 1)]
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(python(*arguments, TF_CONFIG=json.dumps(c))) for c in configs]
