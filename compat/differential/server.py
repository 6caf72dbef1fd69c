"""One server under test, over a kept connection."""

import http.client
import json
from urllib.parse import urlsplit

from .corpus import Body, Json


class Server:
    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        if parts.scheme != "http" or not parts.hostname:
            raise SystemExit(f"{url} is not an http:// URL")
        self.connection = http.client.HTTPConnection(parts.hostname, parts.port, timeout=120)

    def send(self, method: str, path: str, body: Body | list[Body] | None = None) -> tuple[int, Json]:
        """A list is sent as lines."""
        lines = body if isinstance(body, list) else [] if body is None else [body]
        text = "".join(json.dumps(line) + "\n" for line in lines)
        try:
            self.connection.request(method, path, text.encode(), {"Content-Type": "application/json"})
            response = self.connection.getresponse()
            return response.status, json.loads(response.read())
        except BaseException:
            # The next request, which cleans up, needs a fresh connection.
            self.connection.close()
            raise

    def must(self, method: str, path: str, body: Body | list[Body] | None = None) -> Json:
        status, answer = self.send(method, path, body)
        if status >= http.client.MULTIPLE_CHOICES or answer.get("errors"):
            failed = [item for item in answer.get("items", []) if "error" in next(iter(item.values()))]
            raise SystemExit(f"{method} {path} failed on port {self.connection.port}: {failed[:1] or answer}")
        return answer
