"""Lambda's runtime API on loopback, with one built function behind it."""

import json
import queue
import subprocess
import tempfile
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from scripts.local import LOOPBACK, binary, running


class FunctionExitedError(Exception):
    """The process ended without an answer. The message is its log."""


@dataclass
class Outcome:
    succeeded: bool
    reply: dict
    log: str

    @property
    def report(self):
        (line,) = [line for line in self.log.splitlines() if line.startswith("{")]
        return json.loads(line)

    @property
    def failed_messages(self):
        assert self.succeeded, self.reply
        assert self.reply.keys() == {"batchItemFailures"}
        return [item["itemIdentifier"] for item in self.reply["batchItemFailures"]]


class RuntimeApi(BaseHTTPRequestHandler):
    def do_GET(self):
        if invocation := self.server.invocations.get():
            event, deadline = invocation
            headers = {"Lambda-Runtime-Aws-Request-Id": uuid.uuid4(), "Lambda-Runtime-Deadline-Ms": deadline}
            self.answer(200, headers, json.dumps(event).encode())

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.answer(202, {}, b"")
        self.server.answers.put((self.path.endswith("/response"), body))

    def answer(self, status, headers, body):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Function:
    def __init__(self, server, process, log):
        self.server, self.process, self.log = server, process, log

    def send(self, event, seconds_left=900):
        self.server.invocations.put((event, int((time.time() + seconds_left) * 1000)))

    def invoke(self, event, seconds_left=900):
        self.send(event, seconds_left)
        give_up = time.monotonic() + 120
        while self.process.poll() is None:
            assert time.monotonic() < give_up, f"the function didn't answer: {self.log.read()}"
            with suppress(queue.Empty):
                return Outcome(*self.server.answers.get(timeout=0.1), self.log.read())
        raise FunctionExitedError(self.log.read())


@contextmanager
def function(aws, name, **settings):
    with ThreadingHTTPServer((LOOPBACK, 0), RuntimeApi) as server, tempfile.NamedTemporaryFile() as output:
        server.invocations, server.answers = queue.Queue(), queue.Queue()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        environment = aws.function_environment(name, f"{LOOPBACK}:{server.server_port}", **settings)
        try:
            with (
                running([binary(name)], env=environment, stdout=output, stderr=subprocess.STDOUT) as process,
                Path(output.name).open() as log,
            ):
                yield Function(server, process, log)
        finally:
            server.invocations.put(None)
            server.shutdown()
