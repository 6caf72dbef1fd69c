"""A random mapping, and random values and documents that fit it."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

Json = Any
Body = dict[str, Any]

WORDS = (
    *("the", "quick", "brown", "fox", "jumps", "over", "lazy", "dog", "and", "cat", "of", "a", "foxes", "jumping"),
    *("dogs", "quack", "crown", "brow", "river", "rivers", "stone", "store", "story", "running", "runs", "green"),
    *("Blue", "RED", "café", "naïve", "wi-fi", "3.14", "x86", "o'neil", "search", "searching", "engine", "über"),
)
TAGS = ("alpha", "Alpha", "beta", "gamma", "delta", "a b", "", "zeta", "été", "10", "9", "beta-2", "omega", "z")
ZONES = ("UTC", "+01:00", "-03:30", "Europe/Oslo", "America/New_York", "Asia/Kolkata", "America/Sao_Paulo")
HOUR_MS = 3_600_000
# Each is shortly before some zone changes its clocks.
ERAS_MS = (1_459_000_000_000, 1_477_700_000_000, 1_476_500_000_000, 1_709_900_000_000)

TEXTS = ("title", "body")
KEYWORDS = ("tag", "code", "title.raw", "meta.kind")
INTEGERS = ("count", "size")
FRACTIONS = ("price", "ratio")
NUMBERS = INTEGERS + FRACTIONS
DATES = ("when", "seen")
OFFSETS_MS = {"+6h": 21_600_000, "-15m": -900_000}
SCALARS = (*KEYWORDS, *NUMBERS, *DATES, "flag", "ip")


class Dice(random.Random):
    """A seeded generator, with the draws that requests are made of."""

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def pick(self, *choices: Json) -> Json:
        return self.choice(choices)

    def some(self, probability: float = 0.25, /, **options: Json) -> Body:
        """Each option by chance. A tuple is a choice among its members."""
        return {
            name: self.choice(value) if isinstance(value, tuple) else value
            for name, value in options.items()
            if self.chance(probability)
        }

    def several(self, draw: Callable[[], Json], least: int = 1, most: int = 3) -> list[Json]:
        return [draw() for _ in range(self.randint(least, most))]

    def skewed(self, choices: Sequence[str]) -> str:
        return choices[int(len(choices) * self.random() ** 2)]


@dataclass
class Corpus:
    dice: Dice
    shards: int

    def __post_init__(self) -> None:
        self.size: int = self.dice.pick(30, 120, 400, 1500)
        # Deleted documents count towards scores until they are merged away, which two servers do at different times.
        self.has_deletes = self.dice.chance(0.25)
        self.start_ms: int = self.dice.choice(ERAS_MS)
        self.span_hours: int = self.dice.pick(6, 72, 24 * 60, 24 * 900)
        self.properties = self._properties()
        self.presence = {name: self.dice.pick(1, 1, 0.9, 0.4) for name in self.properties}
        self.arrays = {
            name for name in ("tag", "count", "price", "seen", "body", "ip", "place") if self.dice.chance(0.4)
        }

    def _properties(self) -> Body:
        dice = self.dice
        analyzers = ("standard", "english", "simple", "whitespace", "folded")
        fraction = dice.pick({"type": "double"}, {"type": "float"}, {"type": "scaled_float", "scaling_factor": 100})
        nested = {"id": "long", "name": "keyword", "amount": "integer", "note": "text"}
        parts = {"type": "nested", "properties": {"weight": {"type": "integer"}}}
        return {
            "id": {"type": "long"},
            "title": {"type": "text", "fields": {"raw": {"type": "keyword"}}, **dice.some(analyzer=analyzers)},
            "body": {"type": "text", **dice.some(0.4, analyzer=analyzers), **dice.some(0.1, norms=False)},
            "tag": {"type": "keyword", **dice.some(0.15, normalizer="lower", ignore_above=5, null_value="none")},
            "code": {"type": "keyword"},
            "meta": {"properties": {"kind": {"type": "keyword"}}},
            "count": {"type": dice.pick("long", "integer", "short", "byte")},
            "size": {"type": dice.pick("long", "integer"), **dice.some(0.15, null_value=7)},
            "price": fraction,
            "ratio": {"type": dice.pick("double", "float", "half_float")},
            "when": {"type": "date"},
            "seen": {"type": dice.pick("date", "date", "date_nanos")},
            "flag": {"type": "boolean"},
            "ip": {"type": "ip"},
            "place": {"type": "geo_point"},
            "span": {"type": "integer_range"},
            "rank": {"type": "rank_feature"},
            "hint": {"type": "completion"},
            "label": {"type": "alias", "path": "code"},
            "items": {"type": "nested", "properties": {**{k: {"type": v} for k, v in nested.items()}, "parts": parts}},
        }

    def single_valued(self, *fields: str) -> list[str]:
        return [field for field in fields if field not in self.arrays]

    def index(self) -> Body:
        analysis = {
            "analyzer": {"folded": {"tokenizer": "standard", "filter": ["lowercase", "asciifolding", "stop"]}},
            "normalizer": {"lower": {"type": "custom", "filter": ["lowercase"]}},
        }
        settings = {"number_of_shards": self.shards, "number_of_replicas": 0, "analysis": analysis}
        return {"settings": settings, "mappings": {"properties": self.properties}}

    def words(self, least: int = 1, most: int = 3) -> str:
        return " ".join(self.dice.several(lambda: self.dice.skewed(WORDS), least, most))

    def instant(self, share: float | None = None) -> str:
        seconds = int((self.dice.random() if share is None else share) * self.span_hours * 3600)
        return datetime.fromtimestamp(self.start_ms // 1000 + seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")

    def value(self, field: str) -> Json:
        """A value that the field might hold. Those of `price` add up without rounding, so that their sums can tie."""
        dice = self.dice
        draws: dict[str, Callable[[], Json]] = {
            "title": self.words,
            "title.raw": lambda: self.words(1, 2),
            "body": lambda: self.words(2, 25),
            "items.note": lambda: self.words(1, 5),
            "code": lambda: f"c{int(400 * dice.random() ** 3):03}",
            "count": lambda: dice.randint(-5, 20),
            "size": lambda: int(10 ** dice.uniform(0, 5)),
            "items.amount": lambda: dice.randint(0, 12),
            "items.parts.weight": lambda: dice.randint(0, 12),
            "price": lambda: dice.randint(-40, 400) / 4,
            "ratio": lambda: round(dice.uniform(0.01, 3), 3),
            "when": self.instant,
            "seen": self.instant,
            "flag": lambda: dice.chance(0.3),
            "ip": lambda: dice.pick(
                f"10.{dice.randint(0, 2)}.0.{dice.randint(0, 9)}", f"2001:db8::{dice.randint(1, 9)}"
            ),
            "place": lambda: {"lat": round(dice.uniform(-70, 70), 4), "lon": round(dice.uniform(-179, 179), 4)},
            "span": lambda: {"gte": (start := dice.randint(0, 20)), "lte": start + dice.randint(0, 8)},
            "rank": lambda: dice.randint(1, 200) / 4,
            "meta": lambda: {"kind": dice.skewed(TAGS)},
        }
        return draws.get("code" if field == "label" else field, lambda: dice.skewed(TAGS))()

    def document(self, number: int) -> Body:
        dice = self.dice
        document: Body = {"id": number}
        for name in self.properties:
            if name in ("id", "label") or not dice.chance(self.presence[name]):
                continue
            if name == "items":
                document[name] = [self._item(10 * number + place) for place in range(dice.randint(0, 3))]
            elif name == "hint":
                document[name] = {"input": self.words(1, 2).lower(), "weight": number + 1}
            elif name == "when":
                document[name] = self.instant(number / self.size)
            elif name in self.arrays:
                # Some of the peer's aggregations count a document twice if it repeats a number.
                values = [self.value(name) for _ in range(dice.randint(0, 3))]
                document[name] = [value for place, value in enumerate(values) if value not in values[:place]]
            else:
                document[name] = None if name in ("tag", "size") and dice.chance(0.03) else self.value(name)
        return document

    def _item(self, number: int) -> Body:
        fields = {name: self.value(f"items.{name}") for name in ("name", "amount", "note") if self.dice.chance(0.9)}
        return {
            "id": number,
            **fields,
            "parts": self.dice.several(lambda: {"weight": self.value("items.amount")}, 0, 2),
        }
