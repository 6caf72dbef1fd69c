"""Cuts a failing request down to one that still fails."""

from collections.abc import Callable, Iterator

from .corpus import Body, Json

MAX_ATTEMPTS = 150
CLAUSES = ("must", "should", "filter", "must_not", "queries", "positive", "negative", "query")
# Without these, two right answers could differ.
KEPT_KEYS = ("sort", "window_size", "name", "from", "to")
KEPT_ELEMENTS = ({"id": "asc"}, {"id": "desc"}, {"items.id": "asc"}, {"items.id": "desc"}, {"_key": "asc"})


def shrink(request: Body, still_fails: Callable[[Body], bool]) -> Body:
    tried: list[Body] = []
    while len(tried) < MAX_ATTEMPTS:
        for candidate in smaller(request):
            if candidate not in tried and len(tried) < MAX_ATTEMPTS:
                tried.append(candidate)
                if still_fails(candidate):
                    request = candidate
                    break
        else:
            break
    return request


def smaller(value: Json) -> Iterator[Json]:
    """The value with one part left out, or with a query or aggregation replaced by one within it."""
    if isinstance(value, list):
        for place, element in enumerate(value):
            if element not in KEPT_ELEMENTS:
                yield value[:place] + value[place + 1 :]
                yield from ([*value[:place], part, *value[place + 1 :]] for part in smaller(element))
    elif isinstance(value, dict):
        yield from within(value)
        for name in value:
            if name not in KEPT_KEYS and len(value) > 1:
                yield {other: member for other, member in value.items() if other != name}
        for name, member in value.items():
            yield from ({**value, name: part} for part in smaller(member))


def within(value: Body) -> Iterator[Body]:
    for kind, body in value.items():
        if kind in ("bool", "dis_max", "boosting", "constant_score", "function_score"):
            for clause in (body[name] for name in CLAUSES if name in body):
                yield from clause if isinstance(clause, list) else [clause]
        elif isinstance(body, dict) and "aggs" in body and "nested" not in body:
            yield body["aggs"]
