"""The features of one fold, whose target encodings know nothing of a row's own class, nor of the held-out rows."""

from dataclasses import replace

import numpy as np

from gpuimb.backends import Array, backend_of
from gpuimb.backends.draws import Draws
from gpuimb.models.auto.features import AutoFeatures
from gpuimb.models.auto.target_encoding import N_PARTS, Counts, count_codes, cross_fitted_lifts
from gpuimb.models.rows import LabelledRows, values_under


def fit_fold_features(
    features: AutoFeatures, targets: list[int], real: LabelledRows, train: LabelledRows, seed: int
) -> tuple[AutoFeatures, Array]:
    """The features as learned from the real training rows alone, and the matrix of `train`, their resampled form."""
    draws = Draws.seeded(seed)
    resampled = train.rows is not real.rows
    values = values_under(features.schema, real.rows.encoded)
    parts = _parts(real, values, resampled, draws)
    train_values = values_under(features.schema, train.rows.encoded) if resampled else values
    train_parts = _parts(train, train_values, resampled, draws) if resampled else parts

    fitted, every_codes = [], []
    encoded: list[list[Array]] = []
    for terms in features.terms:
        n_codes, n_targets = terms.lifts.shape
        if not n_targets:
            fitted.append(terms)
            every_codes.append(terms.codes(train.rows, train_values, features.schema))
            encoded.append([])
            continue
        codes = terms.codes(real.rows, values, features.schema)
        counts = count_codes(codes + n_codes * parts, n_codes * N_PARTS, real, targets)
        by_part = list(map(Counts, np.split(counts.rows, N_PARTS), np.split(counts.hits, N_PARTS)))
        lifts, from_other_parts = cross_fitted_lifts(by_part, pads=terms.kind == "words")
        codes = terms.codes(train.rows, train_values, features.schema) if resampled else codes
        fitted.append(replace(terms, lifts=lifts))
        every_codes.append(codes)
        encoded.append(terms.target_encoded(codes + n_codes * train_parts, from_other_parts))
    return replace(features, terms=fitted), features.assemble(train_values, every_codes, encoded)


def _parts(rows: LabelledRows, values: Array, by_content: bool, draws: Draws) -> Array:
    """Each row's part, as a column. A group stays together, and so do the copies that a sampler made of a row."""
    backend = backend_of(values)
    xp = backend.xp
    if not by_content:
        keys = xp.arange(len(rows)) if rows.groups is None else backend.asarray(rows.groups)
    else:
        keys = xp.zeros(len(rows), np.uint64)
        for j in range(values.shape[1]):
            keys = draws.bits(keys + xp.nan_to_num(values[:, j].astype(np.float64), nan=-0.5).view(np.uint64))
    return draws.below(keys, N_PARTS).astype(np.int32)[:, None]
