"""A store's rows as one array of codes for each column."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from extboost.errors import UsageError, suggestion
from extboost.runtime.budget import Budget
from extboost.store.layout import SPARSE
from extboost.store.sides import decode_side
from extboost.store.stream import pages_in_order, queued_bytes
from extboost.store.view import View


@dataclass(frozen=True)
class Block:
    """Consecutive rows of a store. The arrays are the caller's to keep."""

    first_row: int
    rows: int
    codes: Mapping[str, np.ndarray]  # each feature's bin numbers; its highest possible number means missing
    label: np.ndarray  # a text label is its position in `store.label.values`
    weight: np.ndarray | None
    offset: np.ndarray | None


def decoded_blocks(store: View, columns: Sequence[str] | None, memory: str | int | None) -> Iterator[Block]:
    """Check the request now, and return a generator that reads only the pages that `columns` need."""
    features = _features(store, [columns] if isinstance(columns, str) else columns)
    pages = [*_pages(store, list(features.values())), *store.side_pages.values()]
    queued = queued_bytes(store, pages)
    decoded = 2 * int(np.diff(store.block_starts).max()) * sum(_code_type(store, f).itemsize for f in features.values())
    Budget.of(memory).require(queued + decoded, f"A block of {len(features):,} columns")
    return _stream(store, features, pages)


def _pages(store: View, features: list[int]) -> list[int]:
    words = store.layout.word[features]
    return sorted({*np.where(words == SPARSE, store.layout.words, words).tolist()})


def _stream(store: View, features: dict[str, int], pages: list[int]) -> Iterator[Block]:
    with closing(pages_in_order(store, pages)) as blocks:
        for block, loaded in blocks:
            yield _decode(store, block, features, loaded)


def _features(store: View, columns: Sequence[str] | None) -> dict[str, int]:
    known = {store.bins.name(feature): feature for feature in range(store.bins.features)}
    for name in columns or ():
        if name not in known:
            raise UsageError(f"The store has no feature {name!r}.{suggestion(name, known)}")
    return known if columns is None else {name: known[name] for name in columns}


def _code_type(store: View, feature: int) -> np.dtype:
    return np.min_scalar_type(int(store.bins.code_counts[feature]) - 1)


def _decode(store: View, block: int, features: dict[str, int], pages: dict[int, np.ndarray]) -> Block:
    first, end = store.block_starts[block : block + 2].tolist()
    rows = end - first
    sides = {name: np.array(decode_side(name, pages[page], rows)) for name, page in store.side_pages.items()}
    codes = {name: _feature_codes(store, feature, rows, pages.__getitem__) for name, feature in features.items()}
    return Block(first, rows, codes, sides["label"], sides.get("weight"), sides.get("offset"))


def column_codes(store: View, feature: int) -> np.ndarray:
    """One feature's code for every row of the store."""
    return np.concatenate([codes for _, _, codes in codes_by_block(store, [feature])])


def codes_by_block(
    store: View, features: list[int], blocks: Sequence[int] | None = None
) -> Generator[tuple[int, int, np.ndarray]]:
    """(block, feature, codes), one at a time."""
    with closing(pages_in_order(store, _pages(store, features), blocks)) as loaded:
        for block, pages in loaded:
            rows = store.block_starts.item(block + 1) - store.block_starts.item(block)
            for feature in features:
                yield block, feature, _feature_codes(store, feature, rows, pages.__getitem__)


def _feature_codes(store: View, feature: int, rows: int, page_bytes: Callable[[int], np.ndarray]) -> np.ndarray:
    """One feature's code for each row of a block, given the block's pages."""
    layout, word = store.layout, int(store.layout.word[feature])
    if word != SPARSE:
        bits = int(layout.lane_bits[word])
        lane = page_bytes(word).view(f"<u{bits // 8}")[layout.shift[feature] // bits :: 32 // bits]
        if bits == 8:
            lane = (np.arange(256) // layout.divisor[feature] % store.bins.code_counts[feature]).astype(np.uint8)[lane]
        return lane.astype(_code_type(store, feature))
    codes = np.full(rows, layout.usual_code[feature], _code_type(store, feature))
    page = page_bytes(layout.words).view(np.uint32)
    listed = int(page[0]) if len(page) else 0
    at = int(np.searchsorted(page[1 : 1 + listed], np.uint32(feature)))
    if at < listed and page[1 + at] == feature:
        entries = page[1 + 2 * listed :][page[listed + at] if at else 0 : page[1 + listed + at]]
        codes[entries & 0xFFFF] = entries >> 16
    return codes
