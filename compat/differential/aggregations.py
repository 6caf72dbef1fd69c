"""Random aggregations."""

from collections.abc import Callable

from .corpus import DATES, INTEGERS, KEYWORDS, NUMBERS, OFFSETS_MS, SCALARS, ZONES, Body, Json
from .queries import Queries

STATISTICS = ("min", "max", "sum", "avg")
DATE_FORMATS = ("yyyy-MM-dd HH:mm", "epoch_second", "strict_date_time_no_millis")
GAPS = ("skip", "insert_zeros")


class Aggregations:
    def __init__(self, queries: Queries) -> None:
        self.queries, self.corpus, self.dice = queries, queries.corpus, queries.dice

    def top_level(self) -> Body:
        chosen = self.level(2)
        if self.dice.chance(0.1):
            chosen["page"] = self.composite() | self.children(1)
        if self.dice.chance(0.1):
            # The peer loses or repeats the buckets within this one, and estimates its interval within another.
            chosen["auto"] = self.auto_date_histogram() | {"aggs": {"m": {"stats": self.source(*NUMBERS)}}}
        if self.dice.chance(0.1):
            # Within another aggregation, the peer gives this one's buckets each other's sub-aggregations.
            chosen["rare"] = self.rare_terms() | self.children(0)
        if self.dice.chance(0.05):
            chosen["all"] = {"global": {}} | self.children(1)
        return chosen

    def level(self, depth: int) -> Body:
        chosen: Body = {}
        for name in ("a", "b")[: self.dice.pick(1, 1, 2)]:
            chosen |= self.bucketed(name, depth) if depth > 0 and self.dice.chance(0.7) else {name: self.metric()}
        return chosen

    def children(self, depth: int) -> Body:
        return {"aggs": self.mapped_level(depth)} if self.dice.chance(0.6) else {}

    def mapped_level(self, depth: int) -> Body:
        """The peer counts no documents in some buckets if nothing within them reads a mapped field."""
        level = self.level(depth)
        return level | ({"ids": {"sum": {"field": "id"}}} if "absent" in str(level) else {})

    def source(self, *fields: str) -> Body:
        field = self.dice.choice(fields)
        return {
            "field": field,
            **self.dice.some(0.2, missing=self.corpus.value("count" if field == "absent" else field)),
        }

    def metric(self) -> Body:
        dice = self.dice
        numbers = self.source(*NUMBERS, *NUMBERS, "absent") | dice.some(0.1, format=("0.000", "#,##0.0#"))
        method = dice.pick(self.source(*NUMBERS), self.source("size") | {"hdr": {}})
        metrics: tuple[Body, ...] = (
            *({kind: numbers} for kind in (*STATISTICS, "stats")),
            {dice.pick("min", "max"): self.source(*DATES) | dice.some(format=DATE_FORMATS)},
            {"extended_stats": self.source(*NUMBERS) | dice.some(sigma=3)},
            {"value_count": self.source(*SCALARS, "place", "absent")},
            {"cardinality": self.source(*SCALARS, "absent")},
            {"weighted_avg": {"value": self.source(*NUMBERS), "weight": self.source("size")}},
            {"percentiles": method | dice.some(0.5, percents=[10, 50, 99.9], keyed=False)},
            {"percentile_ranks": method | {"values": [2.1, 11.1, 60.1]} | dice.some(keyed=False)},
            {"median_absolute_deviation": self.source(*NUMBERS)},
            {"geo_bounds": {"field": "place", **dice.some(wrap_longitude=False)}},
            {"geo_centroid": {"field": "place"}},
            {"top_hits": {"sort": [{dice.choice(NUMBERS): "desc"}, {"id": "asc"}], "_source": ["id"], "size": 2}},
        )
        return dice.choice(metrics) | dice.some(0.03, meta={"note": 1})

    def bucketed(self, name: str, depth: int) -> Body:
        """One bucket aggregation, perhaps with pipelines within and beside it."""
        dice = self.dice
        if dice.chance(0.08):
            return {name: self.nested(depth)}
        makers: tuple[Callable[[], Body], ...] = (
            *(self.terms, self.terms, self.terms, self.multi_terms, self.histogram, self.date_histogram),
            *(self.date_histogram, self.ranges, self.ranges, self.filters, self.single),
            self.grid,
        )
        made = dice.choice(makers)()
        [(kind, body)] = made.items()
        children: Body = self.children(depth - 1).get("aggs", {})
        siblings: Body = {}
        if kind in ("terms", "multi_terms", "histogram", "date_histogram") and dice.chance(0.35):
            body["order"] = self.order(children)
        if kind not in ("filter", "missing") and dice.chance(0.25):
            children["m"] = {dice.choice(STATISTICS): {"field": dice.pick(*INTEGERS, "price")}}
            path = dice.pick("m", "m", "_count")
            if kind.endswith("histogram") and "order" not in body and "min_doc_count" not in body:
                children["p"] = self.series(path)
            elif kind in ("terms", "range") and dice.chance(0.5):
                sort = [{path: dice.pick("asc", "desc")}, {"_key": "asc"}]
                children["p"] = {
                    "bucket_sort": {"sort": sort, **dice.some(0.4, size=3, gap_policy=GAPS, **{"from": 1})}
                }
            summary = dice.pick(*STATISTICS, "stats", "extended_stats", "percentiles") + "_bucket"
            siblings = dice.some(
                0.5, **{f"{name}_sum": {summary: {"buckets_path": f"{name}>{path}", **dice.some(gap_policy=GAPS)}}}
            )
        return {name: made | ({"aggs": children} if children else {}), **siblings}

    def order(self, children: Body) -> Json:
        path = self.dice.pick("_key", "_count", "o", "o.max", "o>m")
        metric = {self.dice.choice(STATISTICS): {"field": self.dice.pick(*INTEGERS, "price")}}
        if path.startswith("o"):
            within = {"filter": self.queries.range(), "aggs": {"m": metric}}
            children["o"] = {"o": metric, "o.max": {"stats": {"field": "count"}}, "o>m": within}[path]
        criterion = {path: self.dice.pick("asc", "desc")}
        return [criterion, {"_key": "desc"}] if path != "_key" and self.dice.chance(0.2) else criterion

    def series(self, path: str) -> Body:
        gaps = self.dice.some(0.4, gap_policy=GAPS)
        models = self.dice.some(0.7, model=("simple", "linear", "ewma", "holt"), window=(2, 4))
        kind, options = self.dice.pick(
            ("derivative", gaps),
            ("cumulative_sum", {}),
            ("serial_diff", gaps | self.dice.some(lag=2)),
            ("moving_avg", gaps | models),
        )
        return {kind: {"buckets_path": path, **options}}

    def terms(self) -> Body:
        dice = self.dice
        body = self.source(*SCALARS, *KEYWORDS, "label", "absent")
        body |= dice.some(0.5, size=(1, 3, 20)) | dice.some(0.1, shard_size=(3, 25), show_term_doc_count_error=True)
        body |= dice.some(0.15, min_doc_count=(2, 5) if self.corpus.has_deletes else (0, 2, 5))
        if body["field"] != "absent" and dice.chance(0.2):
            listed = dice.several(lambda: self.corpus.value(body["field"]), 1, 5)
            sets = (listed, "[a-c].*", ".*(a|1)") if body["field"] in KEYWORDS else (listed,)
            partition = {"include": {"partition": dice.randint(0, 2), "num_partitions": 3}}
            body |= dice.pick({"include": dice.choice(sets)}, {"exclude": dice.choice(sets)}, partition)
        return {"terms": body}

    def rare_terms(self) -> Body:
        return {"rare_terms": self.source(*KEYWORDS, *INTEGERS) | self.dice.some(0.5, max_doc_count=3)}

    def multi_terms(self) -> Body:
        sources = self.dice.several(lambda: self.source(*SCALARS), 2, 3)
        return {"multi_terms": {"terms": sources, **self.dice.some(size=(2, 15), min_doc_count=2)}}

    def interval(self) -> Body:
        field, widths = self.dice.pick(("count", (1, 4, 2.5)), ("size", (5000, 30_000)), ("price", (7.5, 25)))
        return {"field": field, "interval": self.dice.choice(widths)}

    def histogram(self) -> Body:
        body = self.interval()
        bounds = {"min": -2 * body["interval"], "max": 4.5 * body["interval"]}
        body |= self.dice.some(0.15, offset=(1, -0.5), min_doc_count=(1, 3), keyed=True, missing=3, format="0.0")
        return {"histogram": body | self.dice.some(0.3, **{self.dice.pick("extended_bounds", "hard_bounds"): bounds})}

    def date_interval(self) -> Body:
        calendar, fixed = {
            6: (("hour", "1d"), ("20m", "90m")),
            72: (("hour", "day", "week"), ("90m", "5h", "12h")),
            24 * 60: (("day", "1w", "month"), ("36h", "7d")),
            24 * 900: (("1M", "quarter", "year"), ("30d", "100d")),
        }[self.corpus.span_hours]
        interval = self.dice.pick(
            {"calendar_interval": self.dice.choice(calendar)}, {"fixed_interval": self.dice.choice(fixed)}
        )
        options = self.dice.some(0.5, time_zone=ZONES) | self.dice.some(
            0.15, offset=tuple(OFFSETS_MS), format=DATE_FORMATS
        )
        return {"field": self.dice.choice(DATES), **interval, **options}

    def date_histogram(self) -> Body:
        body = self.date_interval() | self.dice.some(0.15, min_doc_count=(1, 3), keyed=True)
        if "format" not in body:
            wide = {"min": self.corpus.instant(-0.2), "max": self.corpus.instant(1.3)}
            narrow = {"min": self.corpus.instant(0.2), "max": self.corpus.instant(0.7)}
            body |= self.dice.pick(
                {}, {}, {}, {"extended_bounds": wide}, {"hard_bounds": narrow}, {"missing": wide["min"]}
            )
        return {"date_histogram": body}

    def auto_date_histogram(self) -> Body:
        options = self.dice.some(0.4, buckets=(3, 7, 25), time_zone=ZONES, minimum_interval=("hour", "day"))
        # How often a document with several dates counts depends on when a server coarsens its buckets.
        return {"auto_date_histogram": {"field": self.dice.choice(self.corpus.single_valued(*DATES)), **options}}

    def ranges(self) -> Body:
        dice = self.dice
        kind, body = dice.pick(
            # The peer rounds the ends to a float field's precision for some requests only.
            *(("range", self.source(*INTEGERS, "price")),) * 3,
            ("date_range", self.source(*DATES) | dice.some(time_zone=ZONES)),
            ("ip_range", {"field": "ip"}),
            ("geo_distance", {"field": "place", "origin": self.corpus.value("place"), "unit": dice.pick("km", "mi")}),
        )
        cuts: Body = {
            "ip_range": ["10.0.0.4", "10.1.0.0", "10.2.0.7", "2001:db8::5"],
            "geo_distance": [900, 3000, 6000, 9000],
        }
        ends = cuts.get(kind) or sorted({self.corpus.value(body["field"]) for _ in range(6)})
        pairs = [{"from": low, "to": high} for place, low in enumerate(ends) for high in ends[place + 1 :]]
        possible = [*pairs, {"to": ends[0]}, {"from": ends[-1]}, *([{"mask": "10.1.0.0/29"}] * (kind == "ip_range"))]
        chosen = dice.sample(possible, min(len(possible), dice.randint(1, 4)))
        if kind == "geo_distance":
            # The peer miscounts distances unless their ranges come in order.
            chosen.sort(key=lambda one: (one.get("from", 0), one.get("to", 1e9)))
        ranges = [one | dice.some(0.15, key=f"r{place}") for place, one in enumerate(chosen)]
        return {kind: body | {"ranges": ranges} | dice.some(keyed=True)}

    def filters(self) -> Body:
        listed = self.dice.several(self.queries.filter)
        named = dict(zip(("y", "x", "z"), listed, strict=False))
        if self.dice.chance(0.3):
            return {"adjacency_matrix": {"filters": named, **self.dice.some(separator="+")}}
        return {"filters": {"filters": self.dice.pick(listed, named), **self.dice.some(other_bucket_key="rest")}}

    def single(self) -> Body:
        return self.dice.choice(
            ({"filter": self.queries.filter()}, {"missing": {"field": self.dice.pick(*SCALARS, "absent")}})
        )

    def grid(self) -> Body:
        kind, precision = self.dice.pick(
            ("geohash_grid", self.dice.randint(1, 2)), ("geotile_grid", self.dice.randint(0, 4))
        )
        box = {"top_left": [-100.00005, 50.00005], "bottom_right": [60.00005, -20.00005]}
        return {
            kind: {
                "field": "place",
                "precision": precision,
                "size": self.dice.pick(4, 30),
                **self.dice.some(bounds=box),
            }
        }

    def nested(self, depth: int) -> Body:
        back: Body = {"reverse_nested": {}} | self.children(depth - 1)
        weights = {"sum": {"field": "items.parts.weight"}}
        parts = {"nested": {"path": "items.parts"}, "aggs": {"w": weights, "up": {"reverse_nested": {"path": "items"}}}}
        hits = {"top_hits": {"sort": [{"items.id": "desc"}], "size": 2}}
        leaves = self.dice.some(0.4, back=back, parts=parts, hits=hits, stats={"stats": {"field": "items.amount"}})
        group = self.dice.pick(
            {"terms": {"field": "items.name", "size": 3}},
            {"histogram": {"field": "items.amount", "interval": 4}},
            {"filter": self.queries.within_items()},
        )
        return {"nested": {"path": "items"}, "aggs": self.dice.pick(leaves, {"g": group | {"aggs": leaves}})}

    def composite(self) -> Body:
        dice, sources, after = self.dice, [], {}
        for name in ("x", "y", "z")[: dice.randint(1, 3)]:
            field = dice.choice(SCALARS)
            kind, body, value = dice.pick(
                *(("terms", {"field": field}, self.corpus.start_ms if field in DATES else self.corpus.value(field)),)
                * 3,
                ("histogram", self.interval(), 0),
                ("date_histogram", self.date_interval(), None),
                ("geotile_grid", {"field": "place", "precision": 2}, "2/1/1"),
            )
            if kind != "terms" and body["field"] in self.corpus.arrays:
                # The peer counts a document once for each of its values in an interval or a tile.
                kind, body, value = "terms", {"field": "code"}, "c010"
            sources.append({name: {kind: body | dice.some(0.3, order="desc", missing_bucket=True)}})
            after[name] = value
        options = dice.some(0.5, size=(2, 40)) | ({} if None in after.values() else dice.some(0.5, after=after))
        return {"composite": {"sources": sources, **options}}
