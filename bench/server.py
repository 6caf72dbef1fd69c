"""A server under test: a thin HTTP/1.1 client, and the CPU time and memory of its processes."""

import json
import re
import shutil
import socket
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit


def request(method: str, path: str, body: Any = None) -> bytes:
    """Encodes a request ahead of time, so that the client's cost stays out of the figures."""
    kind = "x-ndjson" if isinstance(body, bytes) else "json"
    data = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
    head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/{kind}\r\nContent-Length: {len(data)}\r\n\r\n"
    return head.encode() + data


class Refused(Exception):
    """The server answered with a status other than 2xx."""


class Connection:
    def __init__(self, url: str) -> None:
        address = urlsplit(url)
        self.socket = socket.create_connection((address.hostname, address.port or 80), timeout=600)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.file = self.socket.makefile("rb", buffering=1 << 16)

    def send(self, encoded: bytes) -> bytes:
        self.socket.sendall(encoded)
        status, length = self.file.readline(), None
        while (line := self.file.readline()).strip():
            if line[:15].lower() == b"content-length:":
                length = int(line[15:])
        body = self._chunks() if length is None else self.file.read(length)
        if status[9:10] != b"2":
            raise Refused(f"{encoded.split(b' HTTP')[0].decode()}: {status.decode().strip()} {body[:200]!r}")
        return body

    def _chunks(self) -> bytes:
        parts = []
        while size := int(self.file.readline(), 16):
            parts.append(self.file.read(size + 2)[:-2])
        self.file.readline()
        return b"".join(parts)


@dataclass
class Server:
    url: str
    pids: list[int]
    is_peer: bool = False

    @staticmethod
    def parse(text: str) -> "Server":
        url, pids = text.split("=")
        return Server(url, [int(pid) for pid in re.findall(r"\d+", pids)])

    def call(self, method: str, path: str, body: Any = None) -> Any:
        return json.loads(Connection(self.url).send(request(method, path, body)))

    def cpu(self) -> float:
        # Linux numbers the CPU-time clock of a process as (~pid << 3) | 2.
        return sum(time.clock_gettime((~pid << 3) | 2) for pid in self.pids)

    def memory_mib(self) -> float:
        """Anonymous resident memory: mapped index files are page cache and do not count."""
        statuses = (Path(f"/proc/{pid}/status").read_text() for pid in self.pids)
        return sum(int(re.findall(r"RssAnon:\s*(\d+)", status)[0]) for status in statuses) / 1024

    @contextmanager
    def watching_disk(self) -> Iterator[list[int]]:
        """Samples how much more of the temporary directory's file system is in use than at the start."""
        before, samples, stop = shutil.disk_usage(tempfile.gettempdir()).used, [0], threading.Event()

        def sample() -> None:
            while not stop.wait(0.05):
                samples.append(shutil.disk_usage(tempfile.gettempdir()).used - before)

        threading.Thread(target=sample, daemon=True).start()
        try:
            yield samples
        finally:
            stop.set()

    def settle(self) -> None:
        """Waits for background work, merges above all, so that it is charged to what caused it."""
        for _ in range(600):
            before = self.cpu()
            time.sleep(0.5)
            if self.cpu() - before < 0.04 * len(self.pids):
                return
