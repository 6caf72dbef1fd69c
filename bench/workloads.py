"""What is indexed and what is asked. Each operation draws a fresh request from a seeded generator."""

import json
import random
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import corpus

Body = dict[str, Any]

NEWEST = [{"@timestamp": "desc"}]
HOURLY: Body = {"date_histogram": {"field": "@timestamp", "fixed_interval": "1h"}}


class Draw:
    """Random request parts taken from a sample of the indexed documents."""

    def __init__(self, sample: list[Body], seed: str) -> None:
        self.sample, self.rng = sample, random.Random(seed)

    def document(self) -> Body:
        return self.rng.choice(self.sample)

    def words(self, field: str, count: int) -> str:
        """Adjacent words of some document, so common and rare words come at their natural rates."""
        while True:
            words = re.findall(r"\b[a-z]{2,}\b", self.document().get(field, "").lower())
            if len(words) >= count:
                start = self.rng.randrange(len(words) - count + 1)
                return " ".join(words[start : start + count])

    def long_word(self, field: str) -> str:
        while len(word := self.words(field, 1)) < 6:
            pass
        return word

    def window(self, hours: int) -> Body:
        span = hours * 3_600_000
        start = corpus.LOG_START_MS + self.rng.randrange(corpus.LOG_SPAN_MS - span)
        return {"range": {"@timestamp": {"gte": start, "lt": start + span, "format": "epoch_millis"}}}


@dataclass
class Workload:
    name: str
    path: Path
    limit: int | None
    mappings: Body
    own_ids: bool
    operations: dict[str, Callable[[Draw], Body]] = field(default_factory=dict)

    @cached_property
    def sample(self) -> list[Body]:
        return [json.loads(line) for line in corpus.lines(self.path, min(self.limit or 20_000, 20_000))]


def _types(**types: str) -> Body:
    return {name: {"type": kind} for name, kind in types.items()}


def where(*filters: Body, **rest: Any) -> Body:
    return {"bool": {"filter": list(filters), **rest}}


def summary(query: Body, **aggs: Body) -> Body:
    return {"size": 0, "query": query, "aggs": aggs}


def articles(scale: float) -> Workload:
    mappings = {"properties": _types(title="text", body="text", source="keyword", length="integer")}
    limit = int(300_000 * scale) if scale < 1 else None
    return Workload(
        "articles",
        corpus.cached("articles", corpus.articles),
        limit,
        mappings,
        True,
        {
            "term": lambda d: {"query": {"match": {"body": d.words("body", 1)}}},
            "any-of-3": lambda d: {"query": {"match": {"body": d.words("body", 3)}}},
            "any-of-8": lambda d: {"query": {"match": {"body": d.words("body", 8)}}},
            "all-of-3": lambda d: {"query": {"match": {"body": {"query": d.words("body", 3), "operator": "and"}}}},
            "phrase": lambda d: {"query": {"match_phrase": {"body": d.words("body", 2)}}},
            "multi-match": lambda d: {
                "query": {"multi_match": {"query": d.words("body", 3), "fields": ["title^3", "body"]}}
            },
            "filtered": lambda d: {
                "query": where(
                    {"term": {"source": d.document()["source"]}},
                    {"range": {"length": {"gte": d.rng.randrange(50, 500)}}},
                    must={"match": {"body": d.words("body", 3)}},
                )
            },
            "prefix": lambda d: {"query": {"prefix": {"body": d.long_word("body")[:4]}}},
            "exact-count": lambda d: {"track_total_hits": True, "query": {"match": {"body": d.words("body", 3)}}},
            "top-100": lambda d: {"size": 100, "query": {"match": {"body": d.words("body", 3)}}},
            "highlight": lambda d: {
                "query": {"match": {"body": d.long_word("body")}},
                "highlight": {"fields": {"body": {}}},
            },
        },
    )


def packages(scale: float) -> Workload:
    limit = int(60_000 * scale) if scale < 1 else None
    return Workload(
        "packages",
        corpus.cached("packages", corpus.packages),
        limit,
        {},
        True,
        {
            "lookup": lambda d: {"query": {"term": {"package.keyword": d.document()["package"]}}},
            "facets": lambda d: {
                "query": {"match": {"description": d.words("description", 2)}},
                "aggs": {
                    "sections": {"terms": {"field": "section.keyword"}},
                    "needs": {"terms": {"field": "depends.keyword"}},
                    "size": {"stats": {"field": "installed_size"}},
                },
            },
            "sorted-by-name": lambda d: {
                "query": {"term": {"section.keyword": d.document()["section"]}},
                "sort": ["package.keyword"],
            },
        },
    )


def logs(scale: float) -> Workload:
    count = int(1_000_000 * scale)
    http = {"properties": _types(method="keyword", status="short", path="keyword", bytes="long")}
    mappings = {
        "properties": {
            "@timestamp": {"type": "date"},
            "http": http,
            **_types(
                level="keyword",
                service="keyword",
                host="keyword",
                user="keyword",
                client_ip="ip",
                trace="keyword",
                duration_ms="float",
                message="text",
            ),
        }
    }
    return Workload(
        "logs",
        corpus.cached(f"logs-{count}", lambda: corpus.logs(count)),
        None,
        mappings,
        False,
        {
            "trace": lambda d: {"query": where({"term": {"trace": d.document()["trace"]}}), "sort": NEWEST},
            "newest": lambda d: {"size": 50, "query": d.window(96), "sort": NEWEST},
            "tail-service": lambda d: {
                "size": 50,
                "query": where(d.window(48), {"term": {"service": d.document()["service"]}}),
                "sort": NEWEST,
            },
            "query-string": lambda d: {
                "sort": NEWEST,
                "query": where(
                    d.window(72),
                    {"query_string": {"query": f"message:{d.long_word('message')} AND http.status:[400 TO 599]"}},
                ),
            },
            "slowest": lambda d: {"query": d.window(72), "sort": [{"duration_ms": "desc"}]},
            "histogram": lambda d: summary(d.window(120), hours=HOURLY),
            "histogram-by-level": lambda d: summary(
                d.window(48), levels={"terms": {"field": "level"}, "aggs": {"hours": HOURLY}}
            ),
            "top-paths": lambda d: summary(d.window(72), paths={"terms": {"field": "http.path"}}),
            "service-latency": lambda d: summary(
                d.window(48),
                services={
                    "terms": {"field": "service"},
                    "aggs": {"mean": {"avg": {"field": "duration_ms"}}, "bytes": {"sum": {"field": "http.bytes"}}},
                },
            ),
            "percentiles": lambda d: summary(
                d.window(24), approx={"percentiles": {"field": "duration_ms", "percents": [50, 95]}}
            ),
            "distinct-users": lambda d: summary(d.window(72), approx={"cardinality": {"field": "user"}}),
        },
    )


def places(scale: float) -> Workload:
    """Only the wider benchmark searches these."""
    count = int(200_000 * min(scale, 1))
    reviews = {"type": "nested", "properties": _types(stars="byte", text="text")}
    kinds = _types(kind="keyword", location="geo_point", is_open="boolean", visits="rank_feature", hint="completion")
    mappings = {"properties": {"name": {"type": "text"}, "reviews": reviews, **kinds}}
    return Workload("places", corpus.cached(f"places-{count}", lambda: corpus.places(count)), None, mappings, True)


ALL = {"articles": articles, "packages": packages, "logs": logs, "places": places}
