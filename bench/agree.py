"""Decides whether two servers gave the same answer to one search."""

import math
from typing import Any

Json = Any


def difference(ours: Json, theirs: Json) -> str | None:
    """Names the first difference, or returns None."""
    return (
        _values(ours["hits"].get("total"), theirs["hits"].get("total"), "total", 0)
        or _hits(ours["hits"]["hits"], theirs["hits"]["hits"])
        or _values(ours.get("aggregations"), theirs.get("aggregations"), "aggregations", 1e-5)
        or _values(ours.get("suggest"), theirs.get("suggest"), "suggest", 1e-5)
    )


def _hits(ours: list[Json], theirs: list[Json]) -> str | None:
    if len(ours) != len(theirs):
        return f"{len(ours)} hits, expected {len(theirs)}"
    if not theirs:
        return None
    for part in ("_source", "highlight"):
        if all(part in hit for hit in theirs) and not all(hit.get(part) for hit in ours):
            return f"a hit lacks {part}"
    our_keys, their_keys = _rank_keys(ours), _rank_keys(theirs)
    if found := _values(our_keys, their_keys, "rank", 0 if "sort" in theirs[0] else 1e-3):
        return found
    # Hits that tie with the last one may differ; all that rank above it must be there.
    sources = [hit.get("_source") for hit in ours]
    for hit, key in zip(theirs, their_keys):
        if _values(key, their_keys[-1], "", 2e-3) and hit.get("_source") not in sources:
            return f"missing hit {hit['_id']}"
    return None


def _rank_keys(hits: list[Json]) -> list[Json]:
    """Sort values, or scores relative to the best: engines differ in BM25's constant factor."""
    if "sort" in hits[0]:
        return [hit["sort"] for hit in hits]
    return [hit["_score"] / (hits[0]["_score"] or 1) for hit in hits]


def _values(ours: Json, theirs: Json, path: str, tolerance: float) -> str | None:
    if isinstance(theirs, dict) and isinstance(ours, dict):
        # An aggregation named "approx" is a sketch in both engines. Each makes its own ids for logs.
        found = (
            _values(ours.get(k), v, f"{path}.{k}", 0.05 if k == "approx" else tolerance)
            for k, v in theirs.items()
            if k not in ("doc_count_error_upper_bound", "_id")
        )
    elif isinstance(theirs, list) and isinstance(ours, list) and len(ours) == len(theirs):
        found = (_values(a, b, f"{path}[{i}]", tolerance) for i, (a, b) in enumerate(zip(ours, theirs)))
    elif ours == theirs or _close(ours, theirs, tolerance):
        return None
    else:
        return f"{path}: {str(ours)[:60]}, expected {str(theirs)[:60]}"
    return next(filter(None, found), None)


def _close(ours: Json, theirs: Json, tolerance: float) -> bool:
    if not (isinstance(ours, int | float) and isinstance(theirs, int | float)):
        return False
    if isinstance(theirs, int) and tolerance < 0.01:
        return False
    return math.isclose(ours, theirs, rel_tol=max(tolerance, 1e-6))
