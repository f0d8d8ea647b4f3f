"""What a model-risk review asks of the recommended fit, and that only the table or the model can tell."""

from collections.abc import Sequence
from dataclasses import replace

from gpuimb.backends import to_host
from gpuimb.comparison.problem import Study
from gpuimb.comparison.savings import of_many_classes, of_two_classes, savings_table
from gpuimb.comparison.segments import SegmentColumn, segment_table
from gpuimb.evaluation.class_rule import ClassRule
from gpuimb.evaluation.findings import Findings
from gpuimb.evaluation.goal import Goal
from gpuimb.models.description import describe_model
from gpuimb.models.trained import TrainedModel
from gpuimb.report.tested import read_tested


def with_review(findings: Findings, study: Study, model: TrainedModel, columns: Sequence[SegmentColumn]) -> Findings:
    tested = read_tested(findings, findings.recommended_fit)
    labels = study.data.labels
    reviews = None
    if isinstance(study.goal, Goal):
        reviews = of_two_classes(tested, study.goal, to_host(labels.is_positive))
    elif isinstance(model.rule, ClassRule) and findings.cost_matrix is not None:
        reviews = of_many_classes(tested, model.rule, to_host(labels.codes))
    return replace(
        findings,
        segments=segment_table(findings, tested, columns),
        savings=None if reviews is None else savings_table(reviews, tested.sample.weights),
        model_facts=describe_model(model),
    )
