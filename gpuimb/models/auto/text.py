"""The words and prefixes of texts. Arrow does the work, on the host, once for each distinct text."""

from collections.abc import Sequence
from typing import Any

import numpy as np

MAX_WORDS = 32
"""The known words of a text that count, from its start."""
_MAX_CHARACTERS = 1_000


def terms_of(texts: Sequence[Any], prefix: int) -> tuple[Any, np.ndarray]:
    """An Arrow array of the texts' prefixes of this length, or for 0 their words, and which text each is from."""
    import pyarrow as pa
    import pyarrow.compute as pc

    starts = pc.utf8_slice_codeunits(pa.array(map(str, texts), pa.large_string()), 0, prefix or _MAX_CHARACTERS)
    starts = pc.utf8_lower(starts)
    if prefix:
        return starts, np.arange(len(texts))
    words = pc.ascii_split_whitespace(pc.replace_substring_regex(starts, r"[^\pL\pM\pN ]+", " "))
    owners = pc.list_parent_indices(words)
    words = pc.list_flatten(words)
    present = pc.not_equal(words, "")
    return words.filter(present), owners.filter(present).to_numpy()


def frequent_terms(texts: Sequence[Any], prefix: int, least: int, most: int) -> list[str]:
    """Up to `most` terms, each in at least `least` of the texts, the commonest first."""
    terms, owners = terms_of(texts, prefix)
    coded = terms.dictionary_encode()
    n_terms = len(coded.dictionary)
    if not n_terms:
        return []
    pairs = np.unique(owners.astype(np.int64) * n_terms + coded.indices.to_numpy())
    counts = np.bincount(pairs % n_terms)
    frequent = np.flatnonzero(counts >= least)
    ranked = sorted(zip(-counts[frequent], coded.dictionary.take(frequent).to_pylist(), strict=True))
    return [term for _, term in ranked[:most]]


def term_codes(texts: Sequence[Any], prefix: int, vocabulary: Sequence[str]) -> np.ndarray:
    """A row for each text, with the codes of its known terms, padded with the code after the last."""
    import pyarrow as pa
    import pyarrow.compute as pc

    terms, owners = terms_of(texts, prefix)
    codes = pc.index_in(terms, pa.array(vocabulary, pa.large_string())).fill_null(-1).to_numpy()
    owners = owners[codes >= 0]
    codes = codes[codes >= 0]
    counts = np.bincount(owners, minlength=len(texts))
    slots = np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
    kept = slots < MAX_WORDS
    found = np.full((len(texts), slots[kept].max(initial=0) + 1), len(vocabulary), np.int32)
    found[owners[kept], slots[kept]] = codes[kept]
    return found
