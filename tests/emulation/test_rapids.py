"""Hold the stand-ins against the real cuDF and cuML, which import with no GPU. ci/rapids.sh installs them.

gpuimb's calls run over the stand-ins, which have nothing else, so what they accept the real signatures must accept.
"""

import inspect
import re
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

real_cudf = pytest.importorskip("cudf", reason="needs RAPIDS: run ci/rapids.sh")
pytest.importorskip("cuml", reason="needs RAPIDS: run ci/rapids.sh")

from gpuimb.backends import optional  # noqa: E402
from gpuimb.models.built_in import MODELS, Size  # noqa: E402
from gpuimb.models.estimators import clone_with  # noqa: E402
from gpuimb.tables import arrow  # noqa: E402
from gpuimb.tables.cudf import arrow_type  # noqa: E402
from tests.emulation import cudf_standin, model_standins  # noqa: E402


def members(cls):
    """The names that a stand-in class defines or inherits from other stand-ins."""
    own = [base for base in cls.__mro__ if base.__module__.startswith(("tests.", "cuml."))]
    return {name for base in own for name in vars(base) if not name.startswith("_") or name in ("__init__", "__radd__")}


def check_signature(ours, theirs):
    """Ours may lack parameters, but each that it has must have the real one's name and, unless keyword-only, place."""
    ours, theirs = inspect.signature(ours), inspect.signature(theirs)
    mine = ours.parameters.values()
    by_place = [p.name for p in mine if p.kind is p.POSITIONAL_OR_KEYWORD]
    assert by_place == list(theirs.parameters)[: len(by_place)]
    assert set(ours.parameters) <= set(theirs.parameters)
    theirs.bind(**{p.name: None for p in mine if p.default is p.empty and p.kind is not p.VAR_KEYWORD})


def check_class(ours, theirs, but=()):
    for name in members(ours) - set(but):
        member, real = getattr(ours, name), getattr(theirs, name)
        assert callable(member) == callable(real), name
        if callable(member):
            check_signature(member, real)


@pytest.mark.parametrize("name", ["DataFrame", "Series", "Index", "MultiIndex"])
def test_cudf_classes(name):
    check_class(getattr(cudf_standin, name), getattr(real_cudf, name), but=["groupby", "head", "mean", "merge"])


def test_cudf_functions_and_accessors():
    for name in ("concat", "from_pandas"):
        check_signature(getattr(cudf_standin, name), getattr(real_cudf, name))
    accessors = real_cudf.core.accessors
    assert {"codes", "categories"} <= set(dir(accessors.categorical.CategoricalAccessor))
    check_signature(lambda self, pat: None, accessors.string.StringMethods.startswith)
    assert real_cudf.CategoricalDtype(ordered=True).ordered


def test_a_call_that_the_real_library_lacks_is_caught():
    for wrong in (lambda self, rows: None, lambda self, indices, *, nullify=False: None):
        with pytest.raises(AssertionError):
            check_signature(wrong, real_cudf.Series.take)


@pytest.mark.parametrize(
    ("dtype", "storage"),
    [
        *[(dtype, "number") for dtype in (np.uint64, np.float32, "Int16", "Float32", "double[pyarrow]")],
        *[(dtype, "time") for dtype in ("datetime64[s]", "timedelta64[us]", "datetime64[ms, Europe/Oslo]")],
        *[(dtype, "text") for dtype in (object, "str", "string", pd.ArrowDtype(pa.string()))],
        *[(dtype, "boolean") for dtype in (bool, "boolean")],
        (real_cudf.Decimal128Dtype(9, 2), "number"),
        (real_cudf.Decimal32Dtype(9, 2), "number"),
        (real_cudf.ListDtype("int64"), "other"),
        (real_cudf.StructDtype({"a": "int64"}), "other"),
        (real_cudf.IntervalDtype("int64", "left"), "other"),
    ],
    ids=str,
)
def test_real_dtypes_are_read(dtype, storage):
    found = arrow_type(real_cudf.dtype(dtype))
    assert arrow.storage(found) == storage
    if storage in ("number", "time", "boolean"):
        assert arrow.numbers(pa.array([], found)).values.dtype.kind in "iufb"


STAND_INS = [cls for module in model_standins.CUML.values() for cls in vars(module).values() if isinstance(cls, type)]


@pytest.mark.parametrize("ours", STAND_INS, ids=lambda cls: cls.__name__)
def test_cuml_classes(ours):
    theirs = getattr(optional(ours.__module__), ours.__name__)
    parameters = ours().get_params()
    assert parameters.items() <= theirs().get_params().items() | {("output_type", None)}
    check_class(ours, theirs, but=[*parameters, *(name for name in dir(ours) if name.endswith("_request"))])
    for optional_method in ("predict_proba", "decision_function", "predict_joint_log_proba", "as_sklearn"):
        if ours.__name__ != "NearestNeighbors":
            assert hasattr(ours(), optional_method) == hasattr(theirs(), optional_method)


def test_cuml_takes_the_metrics_and_has_the_fitted_attributes():
    assert optional("cuml.neighbors").VALID_METRICS["brute"] >= model_standins.METRICS
    source = inspect.getsource(optional("cuml.naive_bayes").GaussianNB)
    assert all(re.search(rf"self\.{name} = ", source) for name, _ in model_standins.GaussianNB._attributes)
    assert {"coef_", "intercept_"} <= set(dir(optional("cuml.svm").LinearSVC))


def test_a_cuml_svm_of_several_classes_keeps_its_binary_ones_where_we_look():
    svm, multiclass = (inspect.getsource(optional(name)) for name in ("cuml.svm.svc", "cuml.multiclass.multiclass"))
    assert "self._multiclass.multiclass_estimator.estimators_" in svm
    assert "sklearn.multiclass.OneVsOneClassifier" in multiclass


def test_rapids_takes_over_cupys_allocator_as_the_pool_expects():
    import cupy

    assert cupy.cuda.get_allocator() is sys.modules["rmm.allocators.cupy"].rmm_cupy_allocator
    resources = sys.modules["rmm.mr"]
    assert not issubclass(resources.PoolMemoryResource, resources.CudaMemoryResource)
    assert callable(resources.PoolMemoryResource.pool_size)
    assert callable(resources.get_current_device_resource)


@pytest.mark.parametrize("rows", [1_000, 10_000_000])
@pytest.mark.parametrize("name", [name for name in MODELS if MODELS[name].gpu])
def test_the_real_models_are_built_cloned_and_seeded(name, rows):
    model = MODELS[name].make(Size(rows, 2 * rows, 1), gpu=True)
    seeded = clone_with(model, random_state=7)
    inner = getattr(seeded, "linear", seeded)
    assert type(inner).__module__.startswith("xgboost" if name in ("boosted_trees", "auto") else "cuml")
    assert has_fit_parameter(inner, "sample_weight")
    assert clone(inner).get_params().get("random_state", 7) == 7
