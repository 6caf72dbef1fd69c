"""Ways around the peer's known faults: each asks it the same thing in other words.

A detour explains a difference only if the peer's second answer agrees with Skerry's answer to the original request.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

from .corpus import Body, Json

MATRIX_MARK = {"stands_for": "adjacency_matrix"}


@dataclass(frozen=True)
class Detour:
    reason: str
    # Leaves a request that the fault cannot touch as it is.
    reword: Callable[[Body], Body]
    # Gives the answer the shape that the original request asks for.
    restore: Callable[[Body], Body] = lambda answer: answer


def everywhere(change: Callable[[Body], Body], value: Json) -> Json:
    """Changes each object, from the inside out."""
    if isinstance(value, list):
        return [everywhere(change, element) for element in value]
    if isinstance(value, dict):
        return change({name: everywhere(change, member) for name, member in value.items()})
    return value


def with_missing_point_as_text(body: Body) -> Body:
    point = body.get("missing")
    is_point = isinstance(point, dict) and point.keys() == {"lat", "lon"}
    return body | {"missing": "{lat},{lon}".format(**body["missing"])} if is_point else body


def with_constant_first_key(request: Body) -> Body:
    """The peer skips documents by the first key of a sort, which it cannot do by the name of the index."""
    first = next(iter(request.get("sort", [{}])[0].values()), None)
    is_by_sum = isinstance(first, dict) and first.get("mode") == "sum"
    return request | {"sort": [{"_index": "asc"}, *request["sort"]]} if is_by_sum else request


def without_first_key(answer: Body) -> Body:
    hits = [hit | {"sort": hit["sort"][1:]} for hit in answer["hits"]["hits"]]
    return answer | {"hits": answer["hits"] | {"hits": hits}}


def with_total(request: Body) -> Body:
    may_skip = "search_after" in request and request.get("track_total_hits") is False
    return request | {"track_total_hits": True} if may_skip else request


def without_total(answer: Body) -> Body:
    return answer | {"hits": {name: member for name, member in answer["hits"].items() if name != "total"}}


def matrix_as_filters(body: Body) -> Body:
    if "adjacency_matrix" not in body or "aggs" not in body:
        return body
    filters, separator = body["adjacency_matrix"]["filters"], body["adjacency_matrix"].get("separator", "&")
    pairs = {
        separator.join(pair): {"bool": {"filter": [filters[name] for name in pair]}}
        for pair in combinations(sorted(filters), 2)
    }
    return {"filters": {"filters": filters | pairs}, "aggs": body["aggs"], "meta": body.get("meta", {}) | MATRIX_MARK}


def filters_as_matrix(body: Body) -> Body:
    restored: Body = {}
    for name, member in body.items():
        if name.startswith("filters#") and MATRIX_MARK.items() <= member.get("meta", {}).items():
            buckets = [{"key": key} | one for key, one in sorted(member["buckets"].items()) if one["doc_count"]]
            meta = {key: value for key, value in member["meta"].items() if key not in MATRIX_MARK}
            restored[name.replace("filters", "adjacency_matrix", 1)] = {"buckets": buckets} | (meta and {"meta": meta})
        else:
            restored[name] = member
    return restored


def with_unseen_requirements(request: Body) -> Body:
    """The peer drops a `bool` with a required clause that it sees to match nothing, but does not look into these."""

    def hide(body: Body) -> Body:
        is_missed = "highlight" in request or "'inner_hits'" in str(body) or "'_name'" in str(body)
        if "bool" not in body or not is_missed:
            return body
        required = {name: clauses for name, clauses in body["bool"].items() if name in ("must", "filter")}
        hidden = {name: [{"dis_max": {"queries": [one]}} for one in clauses] for name, clauses in required.items()}
        return {"bool": body["bool"] | hidden}

    return request | {"query": everywhere(hide, request["query"])} if "query" in request else request


def with_unblended_highlight(request: Body) -> Body:
    """`best_fields` looks for the same words as `cross_fields`."""
    text = str(request.get("query"))
    if "highlight" not in request or "cross_fields" not in text or "phrase_prefix" not in text:
        return request
    query = everywhere(
        lambda it: it | {"type": "best_fields"} if "cross_fields" in it.values() else it, request["query"]
    )
    return request | {"highlight": request["highlight"] | {"highlight_query": query}}


DETOURS = (
    Detour(
        "the peer takes a missing point as text, but not as an object",
        lambda request: everywhere(with_missing_point_as_text, request),
    ),
    Detour("the peer skips hits by single values in a sort by their sum", with_constant_first_key, without_first_key),
    Detour("the peer skips hits after a search_after unless it counts them", with_total, without_total),
    Detour(
        "the peer gives an adjacency matrix the sub-aggregations of other buckets",
        lambda request: everywhere(matrix_as_filters, request),
        lambda answer: everywhere(filters_as_matrix, answer),
    ),
    Detour("the peer omits the inner hits, names and highlights of a bool that cannot match", with_unseen_requirements),
    Detour("the peer highlights no words of cross_fields beside a phrase prefix", with_unblended_highlight),
)
