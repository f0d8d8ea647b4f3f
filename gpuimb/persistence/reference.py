"""What a model expects of later rows, in the fields of a model file."""

from gpuimb.models.estimates import Estimate
from gpuimb.models.histograms import Histogram
from gpuimb.models.reference import Reference
from gpuimb.persistence.preprocessing import Record, from_record, plain_name, to_record

_HISTOGRAM = {name: name for name in ("kind", "edges", "levels", "shares", "commonest", "design_effect")}
_HISTOGRAM |= {"holds": "storage", "effective_rows": "size"}
_ESTIMATE = {"value": "value", "variance": "variance", "effective_rows": "size", "design_effect": "design_effect"}


def pack_reference(reference: Reference) -> Record:
    return {
        "columns": [{"name": plain_name(one.name)} | to_record(one, _HISTOGRAM) for one in reference.histograms],
        "measures": [
            {name: to_record(estimate, _ESTIMATE) for name, estimate in own.items() if estimate.size}
            for own in reference.estimates
        ],
        "score_shares": reference.score_shares,
        "threshold": None if reference.threshold is None else repr(float(reference.threshold)),
    }


def unpack_reference(record: Record) -> Reference:
    return Reference(
        [Histogram(saved["name"], **from_record(saved, _HISTOGRAM)) for saved in record["columns"]],
        [
            {name: Estimate(**from_record(saved, _ESTIMATE)) for name, saved in own.items()}
            for own in record["measures"]
        ],
        record["score_shares"],
        None if record["threshold"] is None else float(record["threshold"]),
    )
