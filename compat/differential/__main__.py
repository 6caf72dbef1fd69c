"""Sends the same random searches to Skerry and to OpenSearch, and reports where the answers differ.

Each round makes its own indices on both, with one shard or five in turn, and deletes them. It touches no other.
"""

import argparse
import json
import sys
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus

from .compare import Comparison, Difference
from .corpus import Body, Corpus, Dice, Json
from .detours import DETOURS
from .searches import Searches
from .server import Server
from .shrink import shrink

REQUESTS_PER_ROUND = 250


def with_scored_keywords(mapping: Json) -> Json:
    if not isinstance(mapping, dict):
        return mapping
    scored = {"use_similarity": True} if mapping.get("type") == "keyword" else {}
    return {name: with_scored_keywords(member) for name, member in mapping.items()} | scored


@dataclass
class Round:
    skerry: Server
    peer: Server
    corpus: Corpus
    index: str

    @property
    def unsharded(self) -> str:
        """An index of the peer's that has the same documents on one shard."""
        return self.index if self.corpus.shards == 1 else f"{self.index}-unsharded"

    def copies(self) -> list[tuple[Server, str]]:
        return [(self.skerry, self.index), *((self.peer, index) for index in {self.index, self.unsharded})]

    def load(self) -> None:
        corpus, definition = self.corpus, self.corpus.index()
        self.skerry.must("PUT", f"/{self.index}", definition)
        # These make the peer score as Elasticsearch does: with a factor of k1 + 1, and keywords too.
        definition["mappings"] = with_scored_keywords(definition["mappings"])
        definition["settings"]["similarity"] = {"default": {"type": "LegacyBM25"}}
        # Otherwise it cuts a shard into slices, each of which keeps only its own top terms.
        definition["settings"]["search.concurrent_segment_search.mode"] = "none"
        self.peer.must("PUT", f"/{self.index}", definition)
        if self.unsharded != self.index:
            definition["settings"]["number_of_shards"] = 1
            self.peer.must("PUT", f"/{self.unsharded}", definition)
        step = corpus.size // corpus.dice.randint(1, 4) + 1
        for start in range(0, corpus.size, step):
            lines: list[Body] = []
            for number in range(start, min(start + step, corpus.size)):
                lines += [{"index": {"_id": str(number)}}, corpus.document(number)]
            for number in corpus.dice.sample(range(start), start // 8 if corpus.has_deletes else 0):
                target = {"_id": str(number)}
                lines += corpus.dice.pick([{"delete": target}], [{"index": target}, corpus.document(number)])
            for server, index in self.copies():
                server.must("POST", f"/{index}/_bulk?refresh=true", lines)

    def compare(self, parameters: str, request: Body) -> set[str]:
        """Returns what was explained, or raises what was not."""
        path = f"/{self.index}/_search?{parameters}"
        ours = self.skerry.send("POST", path, request)
        first = self.peer.send("POST", path, request)
        try:
            return self.judge(request, ours, first)
        except Difference:
            for detour in DETOURS:
                if (reworded := detour.reword(request)) != request:
                    status, theirs = self.peer.send("POST", path, reworded)
                    if status == HTTPStatus.OK:
                        with suppress(Difference):
                            return self.judge(request, ours, (status, detour.restore(theirs))) | {detour.reason}
            # DFS is to score as one shard would. The peer blends the frequencies of fuzzy words and of cross_fields on
            # each shard before it adds them up, and for some phrases it leaves out a shard's documents.
            if first[0] == HTTPStatus.OK and "dfs_query_then_fetch" in parameters and self.unsharded != self.index:
                whole = self.peer.must("POST", f"/{self.unsharded}/_search?{parameters}", request)
                hits = json.loads(json.dumps(whole["hits"]).replace(self.unsharded, self.index))
                with suppress(Difference):
                    explained = self.judge(request, ours, (first[0], first[1] | {"hits": hits}))
                    return explained | {"the peer scores otherwise under DFS than on one shard"}
            raise

    def judge(self, request: Body, our_reply: tuple[int, Body], their_reply: tuple[int, Body]) -> set[str]:
        (our_status, ours), (status, theirs) = our_reply, their_reply
        if our_status == status == HTTPStatus.OK:
            comparison = Comparison(request, self.corpus.has_deletes)
            comparison.answers(ours, theirs)
            return set(comparison.explained)
        if our_status == status == HTTPStatus.BAD_REQUEST:
            return {"both refuse the request"}
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR > our_status:
            return {"the peer fails with a 5xx, so nothing is compared"}
        if our_status == HTTPStatus.OK and "Unsupported sort mode: MEDIAN" in str(theirs.get("error")):
            return {"the peer cannot sort by the median of nested values, so nothing is compared"}
        raise Difference(f"status {our_status} {status}", ours.get("error"), theirs.get("error"))

    def difference(self, parameters: str, request: Body) -> Difference | None:
        try:
            self.compare(parameters, request)
        except Difference as difference:
            return difference
        return None

    def report(self, parameters: str, request: Body, found: Difference) -> str:
        def still_fails(candidate: Body) -> bool:
            again = self.difference(parameters, candidate)
            return again is not None and again.kind == found.kind

        least = shrink(request, still_fails)
        text = json.dumps(least, ensure_ascii=False)
        return f"  {self.index}?{parameters}\n  {text}\n  {self.difference(parameters, least) or found}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m compat.differential", description=__doc__)
    parser.add_argument("skerry", help="as in http://127.0.0.1:9200")
    parser.add_argument("peer", help="as in http://127.0.0.1:9700")
    parser.add_argument("--requests", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1, help="of the first round; each round takes the next")
    parser.add_argument("--prefix", default="differential", help="of the names of the indices")
    parser.add_argument("--reports", type=int, default=20, help="how many differences to shrink and show")
    parser.add_argument("--keep", action="store_true", help="keep the indices, to look into a difference")
    options = parser.parse_args()
    servers = Server(options.skerry), Server(options.peer)
    tally, differences = Counter[str](), 0
    for seed, start in enumerate(range(0, options.requests, REQUESTS_PER_ROUND), options.seed):
        current = Round(*servers, Corpus(Dice(seed), shards=1 if seed % 2 else 5), f"{options.prefix}-{seed}")
        searches = Searches(current.corpus, current.index)
        try:
            current.load()
            for _ in range(min(REQUESTS_PER_ROUND, options.requests - start)):
                parameters, request = searches.draw()
                try:
                    tally.update(current.compare(parameters, request) or ["agree"])
                except Difference as difference:
                    differences += 1
                    if differences <= options.reports:
                        print(f"seed {seed}:\n{current.report(parameters, request, difference)}", flush=True)
        finally:
            for server, index in () if options.keep else current.copies():
                server.send("DELETE", f"/{index}")
    for outcome, count in [*tally.most_common(), ("unexplained differences", differences)]:
        print(f"{count:6} {outcome}")
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main())
