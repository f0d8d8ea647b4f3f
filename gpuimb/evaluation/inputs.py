"""Labels, scores and weights, checked and brought to one device."""

from typing import Any, NamedTuple

from gpuimb.backends import Array, Backend, select_backend
from gpuimb.backends.subnormals import without_subnormals
from gpuimb.evaluation.batches import gather
from gpuimb.evaluation.counted import CountedScores, steps_to_count_at
from gpuimb.evaluation.measures import LARGEST
from gpuimb.evaluation.point import require_finite
from gpuimb.evaluation.ranking import Scores, SortedScores
from gpuimb.tables import Labels, read_labels, read_numbers, read_weights


def is_indicator(labels: Labels) -> bool:
    """Whether the labels are 0 and 1, -1 and 1, or False and True, which say for themselves which is positive."""
    return labels.classes.tolist() in ([0, 1], [-1, 1])


def with_scored_positive(labels: Labels, pos_label: Any, name: str) -> Labels:
    """Choose the class that someone else's scores are for: that named, or else True or 1, or else the rarer."""
    return labels.with_positive(1 if pos_label is None and is_indicator(labels) else pos_label, name)


class ClassMasks(NamedTuple):
    """The mask of the positive rows and the rows' weights, on the device where scores are to be sorted."""

    backend: Backend
    positive: Array
    weights: Array | None
    pos_labels: tuple[Any, ...]
    may_move: bool = False
    """Whether host scores may go to a GPU to be sorted."""

    @classmethod
    def read(cls, y_true: Any, pos_label: Any, sample_weight: Any, device: str, scores: Array = None) -> "ClassMasks":
        """Read labels onto the chosen device: by default that of `scores`, if they are given."""
        labels = with_scored_positive(read_labels(y_true, "y_true"), pos_label, "y_true")
        positive = labels.is_positive
        backend = select_backend(device, positive if scores is None else scores)
        weights = read_weights(sample_weight, len(positive))
        weights = None if weights is None else backend.asarray(weights)
        return cls(backend, backend.asarray(positive), weights, labels.positive_labels, device == "auto")

    def read_scores(self, y_score: Any, name: str = "y_score") -> Array:
        """Read a finite score for each row."""
        scores = without_subnormals(self.backend.asarray(read_numbers(y_score, name)))
        if len(scores) != len(self.positive):
            raise ValueError(f"y_true has {len(self.positive):,} rows, but {name} has {len(scores):,}.")
        require_finite(scores, name)
        return scores

    def take(self, rows: Array) -> "ClassMasks":
        return self._replace(positive=self.positive[rows], weights=None if self.weights is None else self.weights[rows])

    def classes(self, require_both: bool = True) -> tuple[Array, Array]:
        """Masks of the positive and of the negative rows. A row with no weight is in neither."""
        masks = self.positive.copy(), ~self.positive
        for mask, kind in zip(masks, ("positive", "negative"), strict=True):
            if self.weights is not None:
                mask &= self.weights > 0
            if bool(mask.any()):
                if self.weights is not None and not 1 / LARGEST < float((self.weights * mask).sum()) < LARGEST:
                    raise ValueError(f"The {kind} rows' total weight must lie between {1 / LARGEST:g} and {LARGEST:g}.")
            elif require_both:
                weighed = "" if self.weights is None else " with a weight above 0"
                positive = " or ".join(map(repr, self.pos_labels))
                raise ValueError(f"y_true has no {kind} row{weighed}. Both classes are needed; {positive} is positive.")
        return masks

    def rank(self, scores: Array, require_both: bool = True) -> tuple[SortedScores, SortedScores]:
        """Sort the scores of the positives and of the negatives."""
        with self.backend.pooled():
            positive, negative = self.classes(require_both)
            return self._sorted(scores, positive), self._sorted(scores, negative)

    def rank_positives(self, scores: Array) -> tuple[SortedScores, Scores]:
        """The same, but that many negatives may be left unsorted until something needs their order."""
        with self.backend.pooled():
            positive, negative = self.classes()
            positives = self._sorted(scores, positive)
            if self.weights is None and (steps := steps_to_count_at(positives, len(scores))) is not None:
                return positives, CountedScores(_picked([scores], negative)[0], negative, steps, self.may_move)
            return positives, self._sorted(scores, negative)

    def _sorted(self, scores: Array, mask: Array) -> SortedScores:
        picked = _picked([scores] if self.weights is None else [scores, self.weights], mask)
        return SortedScores(picked[0], None if self.weights is None else picked[1], mask, self.may_move)


def _picked(columns: list[Array], mask: Array) -> list[Array]:
    return gather(mask, lambda rows: [column[rows] for column in columns], [column.dtype for column in columns])
