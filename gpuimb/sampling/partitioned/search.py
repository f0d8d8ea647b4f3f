"""The one search, over partitions.

The smaller side, queries or candidates, is sent to the partitions of the other, a bounded batch of rows at a time. Each
partition is searched where it is read, and the best k are merged by distance and key, as in one search. Keys
are made from the rows' numbers in the whole table, so no partitioning changes a tie.
"""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from gpuimb.backends import Array, Metric, Neighbours, backend_of, to_host
from gpuimb.backends.draws import shuffled_keys
from gpuimb.backends.ties import renumbered, row_of
from gpuimb.distributed.cluster import fold, run, shared, slots, task
from gpuimb.neighbors.search import Queries, Searcher, find_rows, keys_in_whole, merge, place_rivals
from gpuimb.progress import progress

BATCH_BYTES = 1 << 26
_TERMS_WORTH_A_TASK = 10**9


class Block(NamedTuple):
    """Encoded rows on a worker, and their ascending numbers in the whole table, on the host."""

    values: Array
    rows: np.ndarray


class Scan(NamedTuple):
    """What a worker needs in order to search one block for another."""

    metric: Metric
    device: str
    k: int
    farthest: bool = False

    def _prepare(self, candidates: Block, queries: Block) -> tuple[Searcher, Queries]:
        backend = backend_of(candidates.values)
        exclude = backend.asarray(find_rows(queries.rows, candidates.rows))
        keys = renumbered(shuffled_keys(candidates.rows), np.arange(len(candidates.rows)))
        searcher = Searcher(candidates.values, backend.asarray(keys), self.metric, self.device)
        return searcher, Queries(backend.asarray(queries.values), None, exclude)

    def _count(self, searcher: Searcher, asked: Queries, candidates: Block, k: int, rival: Neighbours) -> np.ndarray:
        put = backend_of(searcher.values).asarray
        places = place_rivals(rival.rows, candidates.rows, self.metric)
        return to_host(searcher.count_closer(asked, k, Neighbours(put(rival.distances), put(places))))

    def count_closer(self, candidates: Block, queries: Block, rival: Neighbours) -> np.ndarray:
        return self._count(*self._prepare(candidates, queries), candidates, self.k, rival)

    def search(self, candidates: Block, queries: Block, known: Neighbours | None = None) -> Neighbours:
        """If some neighbours are `known` already, only the queries that this block has better ones for are searched."""
        searcher, asked = self._prepare(candidates, queries)
        found = _nothing(len(queries.rows), self.k)
        improvable = np.arange(len(queries.rows))
        if known is not None and not self.farthest:
            worst = Neighbours(known.distances[:, -1], known.rows[:, -1])
            improvable = np.flatnonzero(self._count(searcher, asked, candidates, 1, worst))
            rows = backend_of(searcher.values).asarray(improvable)
            asked = Queries(asked.values, rows, None if asked.exclude is None else asked.exclude[rows])
        distances, keys = map(to_host, searcher.search(asked, self.k, self.farthest))
        found.distances[improvable] = distances
        found.rows[improvable] = keys_in_whole(keys, candidates.rows)
        return found

    def search_on(
        self, block: Block, queries: Block, known: Neighbours | None, so_far: Neighbours | None
    ) -> Neighbours:
        """Improve on what other blocks gave `so_far`. What is `known` from elsewhere only limits the search."""
        if so_far is None:
            return self.search(block, queries, known)
        return self.best(so_far, self.search(block, queries, so_far if known is None else self.best(known, so_far)))

    def search_own(self, block: Block, among: np.ndarray, some: slice) -> Neighbours:
        """Search those of a block's rows that are candidates, for some of its rows."""
        values = block.values if among.all() else block.values[backend_of(block.values).asarray(among)]
        return self.search(Block(values, block.rows[among]), Block(block.values[some], block.rows[some]))

    def best(self, *results: Neighbours) -> Neighbours:
        return reduce(partial(_improve, farthest=self.farthest), results)


def _improve(best: Neighbours, other: Neighbours, farthest: bool) -> Neighbours:
    changed = np.flatnonzero(other.rows[:, 0] >= 0)
    best = Neighbours(best.distances.copy(), best.rows.copy())
    best.distances[changed], best.rows[changed] = merge(_take(best, changed), _take(other, changed), farthest)
    return best


def _nothing(n: int, k: int) -> Neighbours:
    return Neighbours(np.full((n, k), np.nan), np.full((n, k), -1, dtype=np.int64))


def _take(found: Neighbours, which: Any) -> Neighbours:
    return Neighbours(found.distances[which], found.rows[which])


def _stack(*results: Neighbours) -> Neighbours:
    return Neighbours(*(np.concatenate(parts) for parts in zip(*results, strict=True)))


def join_blocks(*blocks: Block) -> Block:
    xp = backend_of(blocks[0].values).xp
    return Block(xp.concatenate([block.values for block in blocks]), np.concatenate([block.rows for block in blocks]))


def _add(*counts: np.ndarray) -> np.ndarray:
    return reduce(np.add, counts)


class PartitionedCandidates(NamedTuple):
    """`blocks` gives, for ascending row numbers, a task for each partition's Block of them."""

    blocks: Callable[[np.ndarray], list[Any]]
    rows: np.ndarray
    scan: Scan

    def _batches(self, rows: np.ndarray, k: int) -> Iterator[tuple[slice, Any]]:
        size = max(1, BATCH_BYTES // (8 * len(self.scan.metric.kinds) + 16 * k))
        with progress("Searching partitions", len(rows)) as advance:
            for start in range(0, len(rows), size):
                batch = slice(start, start + size)
                yield batch, fold(join_blocks, self.blocks(rows[batch]))
                advance(len(rows[batch]))

    def nearest(self, rows: Array, k: int, farthest: bool = False) -> Neighbours:
        scan = self.scan._replace(k=k, farthest=farthest)
        rows, order = np.unique(rows, return_inverse=True)
        found = _nothing(len(rows), k)
        if len(rows) > len(self.rows):
            for _, candidates in self._batches(self.rows, 0):
                results = run([task(scan.search, candidates, queries) for queries in self.blocks(rows)])
                found = scan.best(found, _stack(*results))
        else:
            for batch, queries in self._batches(rows, k):
                [(found.distances[batch], found.rows[batch])] = run([self._search_batch(scan, rows[batch], queries)])
        return Neighbours(found.distances[order], row_of(found.rows[order]))

    def _search_batch(self, scan: Scan, rows: np.ndarray, queries: Any) -> Any:
        """Search the batch itself first: new rows lie by their siblings, whose distance rules out most partitions."""
        own = find_rows(rows, self.rows) >= 0
        known = None
        others = self.rows
        if own.any():
            terms = len(rows) * int(own.sum()) * len(scan.metric.kinds)
            size = -(-len(rows) // max(1, min(slots(), terms // _TERMS_WORTH_A_TASK)))
            shares = [task(scan.search_own, queries, own, slice(at, at + size)) for at in range(0, len(rows), size)]
            known = fold(_stack, shares)
            others = np.delete(others, np.searchsorted(others, rows[own]))
        # One chain of partitions for each worker, so that what one partition gave limits the search of the next.
        blocks = self.blocks(others)
        width = slots()
        chains: list[Any] = [None] * min(width, len(blocks))
        for i, block in enumerate(blocks):
            chains[i % width] = task(scan.search_on, block, queries, known, chains[i % width])
        return fold(scan.best, chains if known is None else [known, *chains])

    def count_closer(self, rows: Array, k: int, rival: Neighbours) -> Array:
        scan = self.scan._replace(k=k)
        counts = np.zeros(len(rows), dtype=np.int64)
        rival = Neighbours(rival.distances, shuffled_keys(rival.rows))
        # A row may be asked about more than once, with different rivals.
        distinct, which = np.unique(rows, return_inverse=True)
        for batch, queries in self._batches(distinct, 1):
            asked = np.flatnonzero((which >= batch.start) & (which < batch.stop))
            repeated = task(_take_block, queries, which[asked] - batch.start)
            rivals = shared(_take(rival, asked))
            [counts[asked]] = run(
                [fold(_add, [task(scan.count_closer, b, repeated, rivals) for b in self.blocks(self.rows)])]
            )
        return np.minimum(counts, k)


def _take_block(block: Block, which: np.ndarray) -> Block:
    return Block(block.values[backend_of(block.values).asarray(which)], block.rows[which])
