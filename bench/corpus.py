"""The documents that the benchmark indexes, built once and cached as JSON lines."""

import gzip
import itertools
import json
import os
import random
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

Document = dict[str, Any]

CACHE = Path(os.environ.get("BENCH_CACHE", "/var/tmp/skerry-bench"))
LOG_START_MS = 1_767_225_600_000  # 2026-01-01T00:00:00Z
LOG_SPAN_MS = 7 * 86_400_000


def cached(name: str, build: Callable[[], Iterator[Document]]) -> Path:
    path = CACHE / f"{name}.jsonl"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        with partial.open("w", encoding="utf-8") as out:
            for document in build():
                out.write(json.dumps(document, ensure_ascii=False, separators=(",", ":")) + "\n")
        partial.rename(path)
    return path


def articles() -> Iterator[Document]:
    """Real English: three dictionaries and the Linux manual, from Debian's packages."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        packages = ["dict-gcide", "dict-wn", "dict-foldoc", "linux-doc-6.1"]
        subprocess.run(["apt-get", "-qq", "download", *packages], cwd=root, check=True, stderr=subprocess.DEVNULL)
        for deb in root.glob("*.deb"):
            subprocess.run(["dpkg-deb", "-x", deb, root], check=True)
        found = [*_dictionary_entries(root), *_manual_sections(root)]
    random.Random(0).shuffle(found)
    for source, title, body in found:
        yield {"title": title, "body": body, "source": source, "length": len(body)}


def _dictionary_entries(root: Path) -> Iterator[tuple[str, str, str]]:
    for path in sorted(root.glob("usr/share/dictd/*.dict.dz")):
        text = gzip.decompress(path.read_bytes()).decode(errors="replace")
        for entry in re.split(r"\n(?=\S)", text):
            title, _, body = entry.partition("\n")
            if len(body) > 40:
                yield path.name.split(".")[0], title.split("\\")[0].strip()[:120], " ".join(body.split())


def _manual_sections(root: Path) -> Iterator[tuple[str, str, str]]:
    for path in sorted(root.glob("usr/share/doc/linux-doc-*/html/_sources/**/*.txt")):
        parts = re.split(r"\n([^\n]+)\n[=~^-]{4,}\n", path.read_text(errors="replace"))
        for title, body in zip(parts[1::2], parts[2::2]):
            if len(body) > 40:
                yield "linux", title.strip()[:120], " ".join(body.split())


def packages() -> Iterator[Document]:
    """Real sparse records with arrays and numbers: Debian's package index."""
    index = subprocess.run(["apt-cache", "dumpavail"], check=True, capture_output=True, text=True).stdout
    for stanza in index.strip().split("\n\n"):
        fields = dict(re.findall(r"^([\w-]+): (.*)$", stanza.replace("\n ", " "), re.MULTILINE))
        document: Document = {}
        for key, value in fields.items():
            key = key.lower().replace("-", "_")
            if key in ("size", "installed_size"):
                document[key] = int(value)
            elif key in ("depends", "recommends", "suggests", "tag"):
                document[key] = [item.split()[0] for item in value.split(",") if item.strip()]
            elif key not in ("maintainer", "original_maintainer"):
                document[key] = value
        yield document


SERVICES = [
    f"{a}-{b}"
    for a in ("auth", "cart", "search", "billing", "media", "mail")
    for b in ("api", "worker", "edge", "cron", "db")
]
EVENTS = (
    "request completed for user {user} in {ms} ms",
    "cache miss on key session {number} falling back to database",
    "connection reset by peer while reading response header from upstream {host}",
    "slow query detected on table orders took {ms} ms rows examined {number}",
    "payment declined for order {number} reason insufficient funds",
    "retrying job {number} after timeout talking to {host}",
    "certificate for {host} expires soon renewal scheduled",
    "disk pressure on {host} evicting oldest segments",
)


def logs(count: int) -> Iterator[Document]:
    """Synthetic, seeded service logs over one week, nearly in time order, with skewed values."""
    rng = random.Random(0)

    def skewed(n: int) -> int:
        return int((n + 1) ** rng.random()) - 1

    for i in range(count):
        at = LOG_START_MS + i * LOG_SPAN_MS // count + rng.randrange(5000)
        host, user, client = f"node-{skewed(200)}", f"u{skewed(200_000)}", skewed(60_000)
        ms = round(rng.lognormvariate(3, 1.2), 2)
        yield {
            "@timestamp": datetime.fromtimestamp(at / 1000, UTC)
            .isoformat(timespec="milliseconds")
            .replace("+00:00", "Z"),
            "level": rng.choices(("info", "debug", "warn", "error"), (80, 12, 6, 2))[0],
            "service": SERVICES[skewed(len(SERVICES))],
            "host": host,
            "user": user,
            "client_ip": f"198.18.{client >> 8}.{client & 255}",
            "trace": f"{rng.getrandbits(64):016x}",
            "http": {
                "method": rng.choices(("GET", "POST", "PUT", "DELETE"), (75, 18, 5, 2))[0],
                "status": rng.choices((200, 204, 301, 404, 429, 500, 503), (80, 5, 4, 7, 1, 2, 1))[0],
                "path": f"/v1/items/{skewed(50_000)}",
                "bytes": int(rng.lognormvariate(8, 1.5)),
            },
            "duration_ms": ms,
            "message": EVENTS[skewed(len(EVENTS))].format(
                user=user, ms=int(ms), host=host, number=rng.randrange(10**6)
            ),
        }


OPINIONS = (
    *("good", "friendly", "clean", "quick", "cheap", "tasty", "quiet", "busy", "slow"),
    *("noisy", "cosy", "fresh", "rude", "lovely", "bland", "spacious", "dark"),
)


def places(count: int) -> Iterator[Document]:
    """Synthetic, seeded shops around 300 towns, in no order, each with a few nested reviews."""
    rng = random.Random(0)
    towns = [(rng.uniform(-50, 65), rng.uniform(-170, 170)) for _ in range(300)]
    syllables = [consonant + vowel for consonant in "bdfgklmnprstv" for vowel in "aeiou"]
    for weight in rng.sample(range(count), count):
        lat, lon = towns[int(len(towns) * rng.random() ** 2)]
        name = " ".join("".join(rng.choices(syllables, k=3)) for _ in range(2))
        yield {
            "name": name,
            "hint": {"input": name, "weight": weight},
            "kind": f"kind-{int(40 * rng.random() ** 2)}",
            "location": {"lat": round(rng.gauss(lat, 0.1), 5), "lon": round(rng.gauss(lon, 0.1), 5)},
            "is_open": rng.random() < 0.9,
            "visits": round(rng.lognormvariate(4, 1), 1),
            "reviews": [
                {"stars": rng.randint(1, 5), "text": " ".join(rng.choices(OPINIONS, k=rng.randint(2, 8)))}
                for _ in range(rng.randrange(4))
            ],
        }


def lines(path: Path, limit: int | None = None) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from itertools.islice(file, limit)
