"""scikit-learn's `score`, for classifiers that also take tables on a GPU."""

from typing import Any

from sklearn.base import ClassifierMixin

from gpuimb.tables.opening import on_host


class AccuracyMixin(ClassifierMixin):
    """scikit-learn's own mixin gives the labels to NumPy, which CuPy and cuDF refuse."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict`. It says little of a rare class: `scorer` has the measures that do."""
        from sklearn.metrics import accuracy_score

        return accuracy_score(on_host(y), on_host(self.predict(X)), sample_weight=on_host(sample_weight))
