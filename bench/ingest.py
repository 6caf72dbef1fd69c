"""A web server's log lines, and the pipeline that parses them."""

from collections.abc import Iterator
from datetime import UTC, datetime

import corpus
from workloads import Body, Workload

PIPELINE = {
    "processors": [
        {"grok": {"field": "message", "patterns": ["%{COMBINEDAPACHELOG}"]}},
        {"date": {"field": "timestamp", "formats": ["dd/MMM/yyyy:HH:mm:ss Z"]}},
    ]
}


def _lines(count: int) -> Iterator[Body]:
    for number, event in enumerate(corpus.logs(count)):
        time, http = datetime.fromtimestamp(corpus.LOG_START_MS // 1000 + number, UTC), event["http"]
        yield {
            "message": f"{event['client_ip']} - {event.get('user', '-')} [{time:%d/%b/%Y:%H:%M:%S %z}] "
            f'"{http["method"]} {http["path"]} HTTP/1.1" {http["status"]} {http["bytes"]} '
            f'"https://{event["service"]}.example/" "Mozilla/5.0 (X11; Linux x86_64) Firefox/{120 + number % 9}.0"'
        }


def access_logs(scale: float) -> Workload:
    count = int(300_000 * scale)
    return Workload("access", corpus.cached(f"access-{count}", lambda: _lines(count)), None, {}, False)
