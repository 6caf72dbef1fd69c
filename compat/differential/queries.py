"""Random queries."""

from collections.abc import Callable

from .corpus import DATES, KEYWORDS, NUMBERS, SCALARS, TEXTS, ZONES, Body, Corpus, Json

MINIMUMS = (1, 2, -1, "50%", "75%", "2<50%")


class Queries:
    def __init__(self, corpus: Corpus, index: str) -> None:
        self.corpus, self.dice, self.index = corpus, corpus.dice, index
        self.names = 0

    def any(self, depth: int = 2) -> Body:
        leaves: list[Callable[[], Body]] = [
            *(self.match, self.match, self.phrase, self.multi_match, self.query_string, self.simple_query_string),
            *(self.term, self.terms, self.range, self.range, self.presence, self.pattern, self.geo, self.unusual),
            self.nested,
        ]
        if depth > 0 and self.dice.chance(0.4):
            compounds = (self.boolean, self.boolean, self.boolean, self.wrapper, self.function_score)
            return self.dice.choice(compounds)(depth - 1)
        return self.dice.choice(leaves)()

    def filter(self) -> Body:
        return self.dice.choice((self.term, self.terms, self.range, self.presence, self.match))()

    def common(self) -> Body:
        self.names += 1
        return self.dice.some(0.1, boost=(0.5, 2, 3.5), _name=f"q{self.names}")

    def word(self) -> str:
        return self.corpus.words(1, 1).lower()

    def stem(self) -> str:
        return self.word()[: self.dice.randint(1, 4)]

    def plain_word(self) -> str:
        return next(word for word in iter(self.word, None) if word.isalpha() and word != "and")

    def match(self) -> Body:
        options = self.dice.some(0.15, operator="and", minimum_should_match=MINIMUMS, zero_terms_query="all")
        options |= self.dice.some(0.08, fuzziness=("AUTO", 1), prefix_length=1)
        field = self.dice.pick(*TEXTS, *TEXTS, "tag")
        text = self.corpus.value(field) if field == "tag" else self.corpus.words(1, 4)
        return {"match": {field: {"query": text, **options, **self.common()}}}

    def phrase(self) -> Body:
        kind = self.dice.pick("match_phrase", "match_phrase", "match_phrase_prefix", "match_bool_prefix")
        text = self.corpus.words(2, 3) if kind == "match_phrase" else f"{self.corpus.words(1, 2)} {self.stem()}"
        slop = {} if kind == "match_bool_prefix" else self.dice.some(0.4, slop=(1, 2, 4))
        return {kind: {self.dice.choice(TEXTS): {"query": text, **slop, **self.common()}}}

    def fields(self) -> list[str]:
        return list(self.dice.pick(TEXTS, ("title^3", "body"), ("title", "body^0.5"), ("bod*",)))

    def multi_match(self) -> Body:
        kinds = ("best_fields", "most_fields", "cross_fields", "phrase", "phrase_prefix", "bool_prefix")
        options = self.dice.some(0.2, operator="and", tie_breaker=0.3, minimum_should_match=MINIMUMS)
        body = {"query": self.corpus.words(1, 3), "fields": self.fields(), "type": self.dice.choice(kinds)}
        return {"multi_match": {**body, **options, **self.common()}}

    def query_string(self) -> Body:
        dice, word = self.dice, self.plain_word

        def clause() -> str:
            low = dice.randint(-5, 15)
            forms = (
                *(
                    word(),
                    word(),
                    f"title:{word()}",
                    f'"{word()} {word()}"',
                    f'"{word()} {word()}"~2',
                    f"{word()[:2]}*",
                ),
                *(f"{word()}~1", f"{word()}^2", f"({word()} OR {word()})", f"body:({word()} {word()})"),
                *(f"count:[{low} TO {low + 6}]", f"price:>{low}", f"count:{{{low} TO *]", "_exists_:tag", "flag:true"),
                *("code:c0?1", "code:/c0[0-4]./"),
            )
            return str(dice.pick("", "", "", "", "+", "-", "NOT ") + dice.choice(forms))

        text = clause() + "".join(dice.several(lambda: dice.pick(" ", " AND ", " OR ") + clause(), 0, 3))
        where = dice.pick({"default_field": "body"}, {"fields": self.fields()})
        return {"query_string": {"query": text, **where, **dice.some(default_operator="and"), **self.common()}}

    def simple_query_string(self) -> Body:
        dice, word = self.dice, self.plain_word

        def clause() -> str:
            forms = (word(), word(), f'"{word()} {word()}"', f"{word()[:2]}*", f"{word()}~1", f"({word()} | {word()})")
            return str(dice.pick("", "", "", "-") + dice.choice(forms))

        text = clause() + "".join(dice.several(lambda: dice.pick(" ", " + ", " | ") + clause(), 0, 3))
        options = dice.some(default_operator="and")
        return {"simple_query_string": {"query": text, "fields": self.fields(), **options, **self.common()}}

    def term(self) -> Body:
        field = self.dice.pick(*SCALARS, "label", "body", "absent")
        value = self.word() if field == "body" else self.corpus.value(field)
        if field == "ip" and self.dice.chance(0.5):
            value = self.dice.pick("10.1.0.0/16", "2001:db8::/126")
        return {"term": {field: {"value": value, **self.common()}}}

    def terms(self) -> Body:
        if self.dice.chance(0.1):
            return {"terms": {"code": {"index": self.index, "id": self.id(), "path": "code"}}}
        # The peer scores a list of one boolean as a term.
        field = self.dice.choice([field for field in SCALARS if field != "flag"])
        return {"terms": {field: self.dice.several(lambda: self.corpus.value(field), 0, 6), **self.common()}}

    def id(self) -> str:
        return str(self.dice.randrange(self.corpus.size))

    def range(self) -> Body:
        dice = self.dice
        field = dice.pick(*NUMBERS, *NUMBERS, *DATES, *DATES, "code", "tag", "span")
        low, high = sorted(self.corpus.value("count" if field == "span" else field) for _ in range(2))
        options = dice.some(0.6, relation=("intersects", "within", "contains")) if field == "span" else {}
        if field in DATES and dice.chance(0.4):
            low, high = low + dice.pick("||/d", "||-1h/h", "||-1M"), high + dice.pick("||+1d/d", "||/M", "||+90m")
            options = dice.some(0.5, time_zone=ZONES)
        elif field == "count" and dice.chance(0.2):
            low, high = low - 0.5, high + 0.5
        ends = [(dice.pick("gt", "gte"), low), (dice.pick("lt", "lte"), high)]
        return {"range": {field: {**dict(dice.sample(ends, dice.randint(1, 2))), **options, **self.common()}}}

    def presence(self) -> Body:
        exists = {"exists": {"field": self.dice.pick(*SCALARS, *TEXTS, "meta", "place", "span", "absent")}}
        ids = {"ids": {"values": self.dice.several(self.id, 0, 8)}}
        return self.dice.choice((exists, exists, exists, ids, {"match_all": self.common()}))

    def pattern(self) -> Body:
        dice = self.dice
        field = dice.pick(*KEYWORDS, *TEXTS)
        word = self.plain_word() if field in TEXTS else dice.pick("alpha", "beta", "c001", "c012", "quick")
        if dice.chance(0.25):
            options = dice.some(fuzziness=(1, 2), prefix_length=1, transpositions=False)
            return {"fuzzy": {field: {"value": word[1::-1] + word[2:], **options, **self.common()}}}
        kind, value = dice.pick(
            ("prefix", word[:2]),
            ("wildcard", dice.pick(f"*{word[-2:]}", f"{word[0]}?{word[2:3]}*", f"*{word[1:3]}*")),
            ("regexp", dice.pick(f"{word[0]}.*", f"[a-f]+{word[-1]}", f"({word}|fox)s?", ".{3,4}", "c<1-20>")),
        )
        return {kind: {field: {"value": value, **dice.some(0.15, case_insensitive=True), **self.common()}}}

    def geo(self) -> Body:
        a, b = self.corpus.value("place"), self.corpus.value("place")
        if self.dice.chance(0.5):
            return {"geo_distance": {"place": a, "distance": self.dice.pick("2000km", "3000mi", "9000km")}}
        bottom, top = sorted((a["lat"] - 0.00005, b["lat"] + 0.00005))
        corners = {"top_left": [a["lon"] + 0.00005, top], "bottom_right": [b["lon"] + 0.00005, bottom]}
        return {"geo_bounding_box": {"place": corners}}

    def unusual(self) -> Body:
        tags = list(set(self.dice.several(lambda: self.corpus.value("tag"), 2, 5)))
        like = {"like": self.corpus.words(3, 8), "min_term_freq": 1, "min_doc_freq": 1, "fields": ["body"]}
        shape = self.dice.pick({"saturation": {"pivot": 8}}, {"log": {"scaling_factor": 2}}, {"linear": {}})
        return self.dice.choice((
            {"terms_set": {"tag": {"terms": sorted(tags), "minimum_should_match_field": "size"}}},
            {"more_like_this": like},
            {"rank_feature": {"field": "rank", **shape}},
        ))  # fmt: skip

    def within_items(self) -> Body:
        name = {"term": {"items.name": self.corpus.value("items.name")}}
        amount = {"range": {"items.amount": {"gte": self.corpus.value("items.amount")}}}
        note = {"match": {"items.note": self.corpus.words()}}
        parts = {"nested": {"path": "items.parts", "query": {"range": {"items.parts.weight": {"lt": 4}}}}}
        both = {"bool": {"must": [note], self.dice.pick("filter", "must_not", "should"): [amount]}}
        return self.dice.choice((name, amount, note, parts, both))

    def nested(self) -> Body:
        self.names += 1
        inner = {"name": f"inner{self.names}", "sort": [{"items.id": self.dice.pick("asc", "desc")}]}
        options = self.dice.some(0.4, score_mode=("avg", "sum", "min", "max", "none"), inner_hits=inner)
        return {"nested": {"path": "items", "query": self.within_items(), **options}}

    def boolean(self, depth: int) -> Body:
        def clauses() -> list[Json]:
            return self.dice.several(lambda: self.any(depth), 1, 3)

        body = self.dice.some(0.3, must=clauses()[:2], filter=clauses()[:1], must_not=clauses()[:1])
        if self.dice.chance(0.7):
            body |= {"should": clauses(), **self.dice.some(minimum_should_match=MINIMUMS)}
        return {"bool": {**body, **self.common()}}

    def wrapper(self, depth: int) -> Body:
        a, b = self.any(depth), self.any(depth)
        return self.dice.choice((
            {"dis_max": {"queries": [a, b], **self.dice.some(0.5, tie_breaker=0.4)}},
            {"boosting": {"positive": a, "negative": b, "negative_boost": 0.25}},
            {"constant_score": {"filter": a, **self.common()}},
        ))  # fmt: skip

    def function_score(self, depth: int) -> Body:
        dice = self.dice

        def function() -> Body:
            modifiers = ("none", "log1p", "sqrt", "ln2p", "square", "reciprocal")
            factor = {"field": "size", "missing": 1, **dice.some(0.5, factor=1.5, modifier=modifiers)}
            curve = dice.pick(
                {"count": {"origin": 4, "scale": 12, **dice.some(offset=5, decay=0.3)}},
                {"when": {"origin": self.corpus.instant(), "scale": f"{self.corpus.span_hours}h"}},
                {"place": {"origin": self.corpus.value("place"), "scale": "9000km"}},
            )
            kind = dice.pick(
                {"weight": 3}, {"field_value_factor": factor}, {dice.pick("gauss", "exp", "linear"): curve}
            )
            unnamed = dice.pick({"term": {"flag": True}}, {"match": {"body": self.word()}})
            return {**kind, **dice.some(0.3, filter=unnamed, weight=2)}

        combinations = ("multiply", "sum", "avg", "max", "min")
        options = dice.some(
            0.4, score_mode=(*combinations, "first"), boost_mode=(*combinations, "replace"), max_boost=5
        )
        return {"function_score": {"query": self.any(depth), "functions": dice.several(function), **options}}
