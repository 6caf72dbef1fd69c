"""The wider benchmark: at least one search from each family of query, result option and aggregation, by workload."""

from collections.abc import Callable

import corpus
from workloads import HOURLY, NEWEST, Body, Draw, summary, where

Searches = dict[str, Callable[[Draw], Body]]


def _match(draw: Draw, words: int = 3, **options: object) -> Body:
    return {"match": {"body": {"query": draw.words("body", words), **options}}}


def _across(draw: Draw, kind: str, **options: object) -> Body:
    body = {"query": draw.words("body", 3), "fields": ["title^2", "body"], "type": kind, **options}
    return {"query": {"multi_match": body}}


def _misspelt(draw: Draw) -> str:
    word = draw.long_word("body")
    return word[:3] + word[4:]


def _unfinished(draw: Draw) -> str:
    while len((words := draw.words("body", 2)).split()[-1]) < 6:
        pass
    return words[:-2]


def _phrase_or_words(words: str) -> Body:
    return {"bool": {"must": {"match": {"body": words}}, "should": {"match_phrase": {"body": words}}}}


def _rescored(words: str) -> Body:
    again = {"rescore_query": {"match_phrase": {"body": {"query": words, "slop": 2}}}}
    return {"query": {"match": {"body": words}}, "rescore": {"window_size": 100, "query": again}}


def _scored(draw: Draw, **function: Body) -> Body:
    return {"query": {"function_score": {"query": _match(draw), **function}}}


ARTICLES: Searches = {
    "match-all": lambda d: {"from": d.rng.randrange(20)},
    "ids": lambda d: {"query": {"ids": {"values": [str(d.rng.randrange(len(d.sample))) for _ in range(10)]}}},
    "any-of-20": lambda d: {"query": _match(d, 20)},
    "most-of-6": lambda d: {"query": _match(d, 6, minimum_should_match="75%")},
    "excluding": lambda d: {"query": {"bool": {"must": _match(d, 2), "must_not": _match(d, 1)}}},
    "fuzzy": lambda d: {"query": {"fuzzy": {"body": _misspelt(d)}}},
    "fuzzy-match": lambda d: {"query": _match(d, 2, fuzziness="AUTO", prefix_length=1)},
    "wildcard": lambda d: {"query": {"wildcard": {"body": "{}?{}*".format(*d.long_word("body")[:5:4])}}},
    "leading-wildcard": lambda d: {"query": {"wildcard": {"body": "*" + d.long_word("body")[-4:]}}},
    "regexp": lambda d: {"query": {"regexp": {"body": d.long_word("body")[:2] + "[a-z]+(ed|ing)"}}},
    "long-phrase": lambda d: {"query": {"match_phrase": {"body": d.words("body", 5)}}},
    "sloppy-phrase": lambda d: {"query": {"match_phrase": {"body": {"query": d.words("body", 3), "slop": 2}}}},
    "phrase-prefix": lambda d: {
        "query": {"match_phrase_prefix": {"body": {"query": _unfinished(d), "max_expansions": 500}}}
    },
    # A prefix adds a constant, so its scores would not be in the same proportions as the peer's.
    "bool-prefix": lambda d: {"query": {"match_bool_prefix": {"body": _unfinished(d)}}, "sort": [{"length": "desc"}]},
    "phrase-boost": lambda d: {"query": _phrase_or_words(d.words("body", 3))},
    "cross-fields": lambda d: _across(d, "cross_fields"),
    "most-fields": lambda d: _across(d, "most_fields"),
    "dis-max": lambda d: _across(d, "best_fields", tie_breaker=0.3),
    "simple-query": lambda d: {
        "query": {
            "simple_query_string": {"query": f'"{d.words("body", 2)}" | {d.long_word("body")}', "fields": ["body"]}
        }
    },
    "boosting": lambda d: {
        "query": {"boosting": {"positive": _match(d), "negative": _match(d, 1), "negative_boost": 0.2}}
    },
    "value-factor": lambda d: _scored(d, field_value_factor={"field": "length", "modifier": "log1p"}),
    "decay": lambda d: _scored(d, gauss={"length": {"origin": d.rng.randrange(500), "scale": 200}}),
    "more-like-this": lambda d: {
        "query": {"more_like_this": {"fields": ["body"], "like": d.words("body", 30), "min_term_freq": 1}}
    },
    "rescore": lambda d: _rescored(d.words("body", 3)),
    "collapse": lambda d: {"query": _match(d), "collapse": {"field": "length"}, "_source": ["length"]},
    "deep-page": lambda d: {"from": 2000, "_source": False, "query": _match(d)},
    "match-sorted": lambda d: {"query": _match(d, 2), "sort": [{"length": "desc"}]},
    "post-filter": lambda d: {
        "query": _match(d, 2),
        "post_filter": {"term": {"source": d.document()["source"]}},
        "aggs": {"sources": {"terms": {"field": "source"}}},
    },
    "source-filter": lambda d: {"size": 100, "query": _match(d, 1), "_source": ["title", "length"]},
    "highlight-words": lambda d: {"query": _match(d), "highlight": {"fields": {"body": {}}}},
    "term-suggester": lambda d: {"size": 0, "suggest": {"word": {"text": _misspelt(d), "term": {"field": "body"}}}},
}


def _terms(field: str, **options: object) -> Body:
    return {"terms": {"field": field, **options}}


def _within(**aggs: Body) -> Body:
    return {"aggs": aggs}


def _described(draw: Draw) -> Body:
    return {"match": {"description": draw.words("description", 2)}}


def _in_section(draw: Draw) -> Body:
    return {"term": {"section.keyword": draw.document()["section"]}}


PACKAGES: Searches = {
    "exists": lambda d: {"query": where({"exists": {"field": d.rng.choice(("tag", "suggests"))}}, _in_section(d))},
    "terms-100": lambda d: {"query": {"terms": {"package.keyword": [d.document()["package"] for _ in range(100)]}}},
    "keyword-range": lambda d: {"query": {"range": {"package.keyword": {"gte": d.document()["package"]}}}},
    "keyword-infix": lambda d: {"query": {"wildcard": {"package.keyword": f"*{d.long_word('description')[:4]}*"}}},
    "every-field": lambda d: {
        "query": {"query_string": {"query": d.long_word("description")}},
        "sort": [{"size": "desc"}],
    },
    "after-name": lambda d: {"size": 100, "sort": ["package.keyword"], "search_after": [d.document()["package"]]},
    "two-keys": lambda d: {"query": _described(d), "sort": ["section.keyword", {"size": "desc"}]},
    "fields": lambda d: {"size": 50, "query": _described(d), "_source": False, "fields": ["package", "depends"]},
    "many-valued": lambda d: summary(_in_section(d), needs=_terms("depends.keyword", size=50)),
    "terms-include": lambda d: summary({"match_all": {}}, needs=_terms("depends.keyword", include="lib[a-m].*")),
    "rare-terms": lambda d: summary(_described(d), rare={"rare_terms": {"field": "section.keyword"}}),
    "missing-global": lambda d: summary(
        _described(d),
        untagged={"missing": {"field": "tag.keyword"}},
        all={"global": {}, "aggs": {"size": {"avg": {"field": "installed_size"}}}},
    ),
}


def _between(field: str, low: float, width: float) -> Body:
    return {"range": {field: {"gte": low, "lt": low + width}}}


def _statuses(**aggs: Body) -> Body:
    classes = {str(low): _between("http.status", low, 100) for low in (200, 300, 400, 500)}
    return {"filters": {"filters": classes}} | _within(**aggs)


_MEAN = {"avg": {"field": "duration_ms"}}
_BYTES = {"sum": {"field": "http.bytes"}}
# Without the minimum, the peer adds empty days outside the range.
_IN_OSLO = {"time_zone": "Europe/Oslo", "min_doc_count": 1}
_LEVELS = {level: {"term": {"level": level}} for level in ("warn", "error")}

LOGS: Searches = {
    "number": lambda d: {"query": {"term": {"http.bytes": d.document()["http"]["bytes"]}}},
    "narrow-range": lambda d: {"query": _between("http.bytes", d.document()["http"]["bytes"], 20)},
    "wide-range": lambda d: {"query": _between("duration_ms", d.rng.uniform(1, 100), 100)},
    "range-count": lambda d: {
        "size": 0,
        "track_total_hits": True,
        "query": _between("duration_ms", d.rng.uniform(1, 100), 100),
    },
    "numbers": lambda d: {"query": {"terms": {"http.bytes": [d.document()["http"]["bytes"] for _ in range(20)]}}},
    "outliers": lambda d: {"query": {"range": {"duration_ms": {"gte": d.rng.uniform(500, 1500)}}}, "sort": NEWEST},
    "subnet": lambda d: {"query": {"term": {"client_ip": d.document()["client_ip"] + "/24"}}, "sort": NEWEST},
    "users": lambda d: {"query": {"terms": {"user": [d.document()["user"] for _ in range(20)]}}, "sort": NEWEST},
    "not-level": lambda d: {"query": where(d.window(48), must_not={"term": {"level": "info"}}), "sort": NEWEST},
    "log-phrase": lambda d: {"query": {"match_phrase": {"message": d.words("message", 3)}}, "sort": NEWEST},
    "oldest-after": lambda d: {
        "size": 100,
        "sort": [{"@timestamp": "asc"}],
        "search_after": [corpus.LOG_START_MS + d.rng.randrange(corpus.LOG_SPAN_MS)],
    },
    "largest": lambda d: {"size": 10 + d.rng.randrange(10), "sort": [{"http.bytes": "desc"}]},
    "keyword-sort": lambda d: {"query": d.window(72), "sort": [{"trace": "asc"}]},
    "latest-by-host": lambda d: {"query": d.window(24), "sort": NEWEST, "collapse": {"field": "host"}},
    "page-1000": lambda d: {"size": 1000, "query": d.window(24), "sort": NEWEST},
    "doc-values": lambda d: {
        "size": 200,
        "query": d.window(24),
        "sort": NEWEST,
        "_source": False,
        "docvalue_fields": ["host", "http.bytes", "@timestamp"],
    },
    "all-terms": lambda d: summary({"match_all": {}}, services=_terms("service", size=10 + d.rng.randrange(10))),
    "all-days": lambda d: summary(
        {"match_all": {}},
        days={"date_histogram": {"field": "@timestamp", "fixed_interval": f"{d.rng.randrange(6, 25)}h"}},
    ),
    "all-extremes": lambda d: summary(
        {"match_all": {}}, first={"min": {"field": "@timestamp"}}, most={"max": {"field": "http.bytes"}}
    ),
    "all-ranges": lambda d: summary(
        {"match_all": {}},
        speeds={"range": {"field": "duration_ms", "ranges": [{"to": 10}, {"from": 10, "to": d.rng.randrange(50, 99)}]}},
    ),
    "top-users": lambda d: summary(d.window(72), users=_terms("user", size=100)),
    "top-traces": lambda d: summary(d.window(24), traces=_terms("trace")),
    "top-numbers": lambda d: summary(d.window(48), sizes=_terms("http.bytes"), statuses=_terms("http.status")),
    "top-by-metric": lambda d: summary(d.window(48), users=_terms("user", order={"sum": "desc"}) | _within(sum=_BYTES)),
    "terms-in-terms": lambda d: summary(d.window(48), hosts=_terms("host") | _within(paths=_terms("http.path"))),
    "multi-terms": lambda d: summary(
        d.window(24), pairs={"multi_terms": {"terms": [{"field": "service"}, {"field": "host"}]}}
    ),
    "composite": lambda d: summary(
        d.window(48),
        page={"composite": {"size": 100, "sources": [{"service": _terms("service")}, {"host": _terms("host")}]}},
    ),
    "composite-hours": lambda d: summary(d.window(96), page={"composite": {"sources": [{"hour": HOURLY}]}}),
    "top-hits": lambda d: summary(
        d.window(24), services=_terms("service") | _within(last={"top_hits": {"size": 2, "sort": NEWEST}})
    ),
    "filters": lambda d: summary(d.window(48), statuses=_statuses(mean=_MEAN)),
    "adjacency": lambda d: summary(
        d.window(48), pairs={"adjacency_matrix": {"filters": _LEVELS | {"slow": {"match": {"message": "slow"}}}}}
    ),
    "ranges": lambda d: summary(
        d.window(72),
        sizes={"range": {"field": "http.bytes", "ranges": [{"to": 1e3}, {"from": 1e3, "to": 1e4}, {"from": 1e4}]}},
    ),
    "number-histogram": lambda d: summary(d.window(72), speeds={"histogram": {"field": "duration_ms", "interval": 50}}),
    "calendar": lambda d: summary(
        d.window(120),
        days={"date_histogram": {"field": "@timestamp", "calendar_interval": "day", **_IN_OSLO}},
    ),
    "minutes": lambda d: summary(
        d.window(12), minutes={"date_histogram": {"field": "@timestamp", "calendar_interval": "minute"}}
    ),
    "auto-histogram": lambda d: summary(d.window(72), spans={"auto_date_histogram": {"field": "@timestamp"}}),
    "pipelines": lambda d: summary(
        d.window(48), hours=HOURLY | _within(sum=_BYTES, total={"cumulative_sum": {"buckets_path": "sum"}})
    ),
    "statistics": lambda d: summary(
        d.window(72),
        speed={"extended_stats": {"field": "duration_ms"}},
        weighted={"weighted_avg": {"value": {"field": "duration_ms"}, "weight": {"field": "http.bytes"}}},
    ),
    "distinct-numbers": lambda d: summary(d.window(72), approx={"cardinality": {"field": "duration_ms"}}),
    "distinct-by-service": lambda d: summary(
        d.window(48), services=_terms("service") | _within(approx={"cardinality": {"field": "user"}})
    ),
    "few-matches": lambda d: summary(
        {"term": {"trace": d.document()["trace"]}}, users=_terms("user"), paths=_terms("http.path"), hours=HOURLY
    ),
}


def _near(draw: Draw, distance: str) -> Body:
    return {"geo_distance": {"location": draw.document()["location"], "distance": distance}}


def _by_distance(draw: Draw) -> list[Body]:
    """From a little way off, since the peer rounds a distance of centimetres to zero."""
    return [{"_geo_distance": {"location": {axis: at + 0.01 for axis, at in draw.document()["location"].items()}}}]


def _box(draw: Draw, degrees: float) -> Body:
    lat, lon = draw.document()["location"].values()
    sides = {"top": lat + degrees, "bottom": lat - degrees, "left": lon - degrees, "right": lon + degrees}
    return {"geo_bounding_box": {"location": sides}}


def _reviewed(draw: Draw, **options: Body) -> Body:
    words = {"match": {"reviews.text": " ".join(draw.rng.sample(corpus.OPINIONS, 2))}}
    return {"nested": {"path": "reviews", "query": where(_between("reviews.stars", 4, 2), must=words), **options}}


def _of_kind(draw: Draw) -> Body:
    return {"term": {"kind": draw.document()["kind"]}}


PLACES: Searches = {
    "geo-distance": lambda d: {"query": _near(d, "5km")},
    "geo-box": lambda d: {"query": where(_box(d, 0.1), _of_kind(d))},
    "nearest": lambda d: {"query": _of_kind(d), "sort": _by_distance(d)},
    "nearest-of-all": lambda d: {"sort": _by_distance(d)},
    "geo-grid": lambda d: summary(
        _box(d, 5),
        cells={"geotile_grid": {"field": "location", "precision": 8}},
        centre={"geo_centroid": {"field": "location"}},
    ),
    "nested": lambda d: {"query": _reviewed(d)},
    "inner-hits": lambda d: {"query": _reviewed(d, inner_hits={})},
    "nested-terms": lambda d: summary(
        _of_kind(d), reviews={"nested": {"path": "reviews"}} | _within(stars=_terms("reviews.stars"))
    ),
    "boolean": lambda d: {"query": where({"term": {"is_open": False}}, _of_kind(d))},
    "rank-feature": lambda d: {
        "query": where(_of_kind(d), should={"rank_feature": {"field": "visits", "saturation": {"pivot": 50}}})
    },
    "completion": lambda d: {
        "size": 0,
        "suggest": {"name": {"prefix": d.document()["name"][:3], "completion": {"field": "hint"}}},
    },
}

SEARCHES = {"articles": ARTICLES, "packages": PACKAGES, "logs": LOGS, "places": PLACES}
