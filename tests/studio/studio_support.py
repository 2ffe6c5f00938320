"""Starts a studio in the scratch folder, and talks to it on loopback."""

import http.client
import json
import subprocess
import urllib.parse
from dataclasses import dataclass

from support import Case


@dataclass
class Answer:
    reply: dict
    payload: bytes
    output: str
    errors: str


class StudioCase(Case):
    def start(self, *arguments, port=0):
        command = [self.program, "studio", "--port", str(port), *arguments]
        self.server = subprocess.Popen(
            command, cwd=self.folder, env=self.environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        )
        self.addCleanup(self.stop, self.server)
        self.url = self.server.stdout.readline().strip()
        parts = urllib.parse.urlsplit(self.url)
        self.assertEqual(parts.hostname, "127.0.0.1")
        self.port, self.token = parts.port, parts.query.removeprefix("token=")

    def stop(self, server):
        server.terminate()
        server.stdout.close()
        self.assertEqual(server.wait(30), 0)

    def request(self, method, target, body=None, headers=None, **query):
        """Gives the response, with its body as `.body`. A token of None is left out."""
        fields = {name: value for name, value in ({"token": self.token} | query).items() if value is not None}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        self.addCleanup(connection.close)
        connection.request(method, f"{target}?{urllib.parse.urlencode(fields)}", body, headers or {})
        response = connection.getresponse()
        response.body = response.read()
        return response

    def work(self, worker, job, source="", seconds=60):
        body = f"{json.dumps({'kind': worker, 'name': 'kernel.ptx'} | job)}\n{source}".encode()
        response = self.request("POST", "/api/work", body, worker=worker, seconds=seconds)
        self.assertEqual(response.status, 200, response.body)
        reply_size, output_size, _ = map(int, response.getheader("X-Sizes").split())
        line, payload = response.body[:reply_size].split(b"\n", 1)
        printed = response.body[reply_size:]
        return Answer(json.loads(line), payload, printed[:output_size].decode(), printed[output_size:].decode())

    def run_kernel(self, source, *words, engine=None, **options):
        return self.work("run", {"words": ["--engine", engine or self.engine, *map(str, words)]}, source, **options)
