"""Whole random searches: a query with sorts, result options and aggregations."""

from .aggregations import Aggregations
from .corpus import KEYWORDS, NUMBERS, SCALARS, TEXTS, Body, Corpus
from .queries import Queries

TIE_BREAKS = ({"id": "asc"}, {"id": "desc"})


class Searches:
    def __init__(self, corpus: Corpus, index: str) -> None:
        self.corpus, self.dice = corpus, corpus.dice
        self.queries = Queries(corpus, index)
        self.aggregations = Aggregations(self.queries)

    def draw(self) -> tuple[str, Body]:
        """The URL's parameters, and the body."""
        dice = self.dice
        parameters = "typed_keys=true&allow_partial_search_results=false"
        if dice.chance(0.1):
            parameters += "&search_type=dfs_query_then_fetch"
        if dice.chance(0.45):
            query = dice.some(0.5, query=dice.pick(self.queries.filter(), self.queries.any(1)))
            return parameters, {"size": 0, **query, "aggs": self.aggregations.top_level()}
        if dice.chance(0.04) and not self.corpus.has_deletes:
            return parameters, {"size": 0, "suggest": {"s": self.suggester()}}
        body = {"query": self.queries.any(), **self.ranking(), **self.fetching()}
        if any(kind in str(body["query"]) for kind in ("function_score", "more_like_this")):
            # The peer highlights only some of the words of these.
            body.pop("highlight", None)
        body |= dice.some(0.08, post_filter=self.queries.filter(), track_total_hits=(True, False))
        return parameters, body | dice.some(0.1, aggs=self.aggregations.level(1))

    def ranking(self) -> Body:
        dice = self.dice
        page = dice.some(0.3, size=(1, 5, 40)) | dice.some(0.15, **{"from": (1, 7)})
        if not self.corpus.has_deletes and dice.chance(0.55):
            weights = dice.some(0.5, query_weight=0.5, rescore_query_weight=2, score_mode=("multiply", "avg", "max"))
            rescore = {"window_size": 2000, "query": {"rescore_query": self.queries.match(), **weights}}
            return page | dice.some(0.07, rescore=rescore, min_score=(0.7071, 1.4142))
        if dice.chance(0.15):
            field = dice.pick(*NUMBERS, *KEYWORDS)
            after = [self.corpus.value(field), dice.randrange(self.corpus.size)]
            return {"sort": [{field: dice.pick("asc", "desc")}, dice.choice(TIE_BREAKS)], "search_after": after}
        inner = {"name": "group", "size": 2, "sort": [dice.choice(TIE_BREAKS)], "_source": False}
        collapse = {"field": dice.pick("code", "size", "meta.kind"), **dice.some(0.4, inner_hits=inner)}
        sort = [*dice.several(self.sort_key, 0, 2), dice.choice(TIE_BREAKS)]
        return {"sort": sort, **page, **dice.some(0.12, collapse=collapse, track_scores=True)}

    def sort_key(self) -> Body:
        dice = self.dice
        options = dice.some(0.6, order=("asc", "desc"))
        field = dice.pick(*SCALARS, *SCALARS, "place", "items.amount", "absent")
        if field == "seen" and self.corpus.properties[field]["type"] == "date_nanos":
            # The peer never answers some sorts on nanoseconds that have missing values.
            field = "when"
        if field == "place":
            options |= dice.some(unit="km", mode=("min", "max", "avg"))
            return {"_geo_distance": {"place": self.corpus.value("place"), **options}}
        if field == "items.amount":
            options["nested"] = {"path": "items", **dice.some(0.5, filter=self.queries.within_items())}
        if field == "absent":
            return {field: {"unmapped_type": dice.pick("long", "keyword"), **options}}
        is_number = field in (*NUMBERS, "items.amount")
        missing = ("_first", "_last", *([self.corpus.value(field)] * (is_number or field in KEYWORDS)))
        modes = ("min", "max", *(("sum", "avg", "median") * is_number))
        return {field: options | dice.some(missing=missing, mode=modes)}

    def fetching(self) -> Body:
        dice = self.dice
        dated = {"field": "seen", "format": dice.pick("yyyy-MM-dd", "epoch_millis")}
        sources = (False, ["title", "meta.*"], {"excludes": ["items", "b*"]}, {"includes": ["items.name", "p*"]})
        options = dice.some(0.3, number_of_fragments=0, pre_tags=["["])
        highlight = {"fields": {field: {} for field in TEXTS}, **options}
        if "pre_tags" in highlight:
            highlight["post_tags"] = ["]"]
        plain = dice.sample((*KEYWORDS, *NUMBERS, "when", "flag", "ip", "label"), 3)
        values = dice.pick({"fields": [*plain, "body", dated]}, {"docvalue_fields": [*plain, dated]})
        return dice.some(0.1, _source=sources, highlight=highlight, version=True) | dice.some(0.2, **values)

    def suggester(self) -> Body:
        word = self.queries.plain_word()
        if self.dice.chance(0.5):
            options = self.dice.some(0.4, size=3, skip_duplicates=True)
            return {"prefix": word[:2], "completion": {"field": "hint", **options}}
        options = self.dice.some(0.3, suggest_mode=("always", "popular"), sort="frequency", max_edits=1)
        return {"text": f"{word}x {word[:-1]}", "term": {"field": "body", **options}}
