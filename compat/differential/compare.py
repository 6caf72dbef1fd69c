"""Finds the first difference between two answers, apart from those that are explained here."""

import math
import re
from collections import Counter
from dataclasses import dataclass, field

from .corpus import OFFSETS_MS, Body, Json

SCORE_TOLERANCE = 1e-4
# Up to this many documents, the peer's t-digest keeps every value.
EXACT_DIGEST_DOCS = 8


class Difference(Exception):
    def __init__(self, path: str, ours: Json, theirs: Json) -> None:
        super().__init__(f"{path}: {ours!r:.300}, but the peer has {theirs!r:.300}")
        self.kind = re.sub(r"\[[^]]*\]", "", path).rsplit(".", 1)[-1]


@dataclass
class Comparison:
    request: Body
    has_deletes: bool
    explained: Counter[str] = field(default_factory=Counter)

    def answers(self, ours: Body, theirs: Body) -> None:
        self.hits(ours["hits"], theirs["hits"], "hits")
        documents = theirs["hits"].get("total", {}).get("value", math.inf)
        if "post_filter" in self.request:
            documents = math.inf
        self.values(ours.get("aggregations"), theirs.get("aggregations"), "aggregations", documents)
        self.values(ours.get("suggest"), theirs.get("suggest"), "suggest")

    def hits(self, ours: Body, theirs: Body, path: str) -> None:
        self.values(ours.get("total"), theirs.get("total"), f"{path}.total")
        mine, other = ours["hits"], theirs["hits"]
        self.values(len(mine), len(other), f"{path}.length")
        if not other or "sort" in other[0]:
            self.values(mine, other, f"{path}.hits")
        elif not self.has_deletes:
            self.values([hit["_score"] for hit in mine], [hit["_score"] for hit in other], f"{path}._score")
            # Hits that tie may come in any order, so a tie at either end of the page may be cut differently.
            by_id = {hit["_id"]: hit for hit in mine}
            for hit in other:
                ends = (other[0]["_score"], other[-1]["_score"])
                is_cut = any(math.isclose(hit["_score"], end, rel_tol=SCORE_TOLERANCE) for end in ends)
                if hit["_id"] in by_id or not is_cut:
                    self.values(by_id.get(hit["_id"]), hit, f"{path}.hits[{hit['_id']}]")
        if other:
            self.values(ours.get("max_score"), theirs.get("max_score"), f"{path}.max_score")

    def values(self, ours: Json, theirs: Json, path: str, documents: float = math.inf) -> None:
        """`documents` is the size of the enclosing bucket."""
        if isinstance(ours, dict) and isinstance(theirs, dict):
            self.members(ours, theirs, path, theirs.get("doc_count", documents))
        elif isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
            if path.endswith(".matched_queries"):
                ours, theirs = sorted(ours), sorted(theirs)
            for place, (mine, other) in enumerate(zip(ours, theirs, strict=True)):
                self.values(mine, other, f"{path}[{place}]", documents)
        elif isinstance(ours, list) and isinstance(theirs, list):
            raise Difference(f"{path}.length", (len(ours), ours[-1:]), (len(theirs), theirs[-1:]))
        elif not same(ours, theirs, path) and not (self.has_deletes and path.endswith("_score")):
            reason = explain(ours, theirs, path, documents)
            if reason is None:
                raise Difference(path, ours, theirs)
            self.explained[reason] += 1

    def members(self, ours: Body, theirs: Body, path: str, documents: float) -> None:
        if isinstance(ours.get("hits"), list) and isinstance(theirs.get("hits"), list):
            return self.hits(ours, theirs, path)
        ours, theirs = ({RENAMED.sub(r"\1", name): value for name, value in side.items()} for side in (ours, theirs))
        for name in dict.fromkeys([*theirs, *ours]):
            if name == "meta" and theirs.get(name) == {} and name not in ours:
                self.explained["the peer adds an empty meta to an aggregation whose filter it rewrites"] += 1
                continue
            if name == "inner_hits" and "_nested" in theirs and ".top_hits#" in path and has_no_inner_hits(ours):
                self.explained["the peer takes a nested top hit's earlier siblings for its inner hits"] += 1
                continue
            if name.startswith("ip_range#") and documents == 0 and not theirs[name]["buckets"]:
                self.explained["the peer lists no address ranges within an empty bucket"] += 1
                continue
            if name.startswith("date_histogram#") and documents == 0 and self.is_offset_twice(ours, theirs, name):
                self.explained["the peer offsets extended bounds twice within an empty bucket"] += 1
                continue
            self.values(ours.get(name, "(absent)"), theirs.get(name, "(absent)"), f"{path}.{name}", documents)
        return None

    def is_offset_twice(self, ours: Body, theirs: Body, name: str) -> bool:
        """Whether two empty histograms start alike, and the peer's later keys are off by an offset of the request."""
        if name not in ours or name not in theirs:
            return False
        mine, other = (keys_and_counts(side[name]["buckets"]) for side in (ours, theirs))
        offsets = [millis for text, millis in OFFSETS_MS.items() if f"'offset': '{text}'" in str(self.request)]
        shifted = (mine[:1] + [(key + offset, count) for key, count in mine[1:]] for offset in offsets)
        return mine != other and other in shifted


def has_no_inner_hits(hit: Body) -> bool:
    return "inner_hits" in hit and all(inner["hits"]["total"]["value"] == 0 for inner in hit["inner_hits"].values())


def keys_and_counts(buckets: Json) -> list[tuple[int, int]]:
    return [(one["key"], one["doc_count"]) for one in (buckets.values() if isinstance(buckets, dict) else buckets)]


RENAMED = re.compile(r"^(?:umrareterms|sterms)(#.*)")


def same(ours: Json, theirs: Json, path: str) -> bool:
    if isinstance(ours, bool) != isinstance(theirs, bool):
        return False
    if not (isinstance(ours, int | float) and isinstance(theirs, int | float)) or isinstance(ours + theirs, int):
        return bool(ours == theirs)
    if re.search(r"score(\[\d+\])?$", path):
        return math.isclose(ours, theirs, rel_tol=SCORE_TOLERANCE, abs_tol=1e-7)
    # A deviation is the root of a difference between two rounded sums. Points are rounded to about a centimetre.
    loose = re.search(r"deviation|variance|\.lat$|\.lon$|\.sort\[", path)
    return math.isclose(ours, theirs, rel_tol=1e-6 if loose else 1e-9, abs_tol=1e-5 if loose else 1e-9)


def explain(ours: Json, theirs: Json, path: str, documents: float) -> str | None:
    """Why the two may differ, if they may."""
    are_numbers = isinstance(ours, int | float) and isinstance(theirs, int | float)
    is_digest = re.search(r"(tdigest_\w+|median_absolute_deviation)#\w+\.value", path)
    if is_digest and are_numbers and documents > EXACT_DIGEST_DOCS:
        return "the peer estimates percentiles that Skerry has exactly"
    if path.endswith("].doc_count_error_upper_bound") and are_numbers and 0 <= ours < theirs:
        return "the peer gives a term a looser error bound"
    return None
