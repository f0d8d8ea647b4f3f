"""Run imbalanced-learn's installed tests and estimator checks, and scikit-learn's checks, against gpuimb's classes.

    python ci/imbalanced_learn.py                      everything
    python ci/imbalanced_learn.py under_sampling       one module
    python ci/imbalanced_learn.py SMOTE Pipeline -x    some classes; options go to pytest

Each public name of imbalanced-learn is replaced by ours before its tests are imported. A test that fails is run again
with our deliberate differences neutralised: the wording of errors, the order of rows, and the default distance. One
that still fails must be in `imbalanced_learn_differences.toml`, and one that is listed there must fail.
"""

import importlib
import inspect
import os
import re
import sys
import tomllib
from collections import Counter
from contextlib import ExitStack
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from unittest import mock

import imblearn
import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone

import gpuimb
from gpuimb.sampling.combined import SMOTEThen
from gpuimb.sampling.dataset import Distance

ROOT = Path(imblearn.__file__).parent
DIFFERENCES = Path(__file__).with_name("imbalanced_learn_differences.toml")
COMMON_CHECKS = "tests/test_common.py"
TESTS = {
    "base": ["tests/test_base.py"],
    "over_sampling": ["over_sampling"],
    "under_sampling": ["under_sampling"],
    "combine": ["combine"],
    "ensemble": ["ensemble"],
    "pipeline": ["tests/test_pipeline.py"],
    "metrics": ["metrics"],
    "datasets": ["datasets/tests/test_imbalance.py"],  # Its other tests download.
    "model_selection": ["model_selection"],
}
SOME_NAMES = {
    "base": ["FunctionSampler"],
    "datasets": ["make_imbalance"],
    "metrics.pairwise": ["ValueDifferenceMetric"],
}
FAILURES = (Exception, pytest.fail.Exception)


def public_names():
    """Each name that we replace: its module, and imbalanced-learn's object."""
    for module in [*TESTS, "metrics.pairwise"]:
        theirs = importlib.import_module(f"imblearn.{module}")
        for name in SOME_NAMES.get(module) or theirs.__all__:
            yield module, name, getattr(theirs, name)


def counterpart(module, name):
    try:
        return getattr(gpuimb if module == "base" else importlib.import_module(f"gpuimb.{module}"), name)
    except (ImportError, AttributeError):
        return None


def swap(names):
    """Put our objects in place of imbalanced-learn's, in all its modules."""
    ours = {id(theirs): found for module, name, theirs in names if (found := counterpart(module, name))}
    for module in [module for name, module in sys.modules.items() if name.startswith("imblearn")]:
        for name, value in list(vars(module).items()):
            if id(value) in ours:
                vars(module)[name] = ours[id(value)]
    # Some checks assert nothing of a class that does not descend from one of these.
    bases = {
        "over-sampling": imblearn.over_sampling.base.BaseOverSampler,
        "under-sampling": imblearn.under_sampling.base.BaseUnderSampler,
        "clean-sampling": imblearn.under_sampling.base.BaseCleaningSampler,
    }
    for kind in ours.values():
        if getattr(kind, "_sampling_type", None) in bases and not issubclass(kind, SMOTEThen):
            bases[kind._sampling_type].register(kind)


def is_method(kind, name):
    """Not a variable that a loop left in the body of a class."""
    return not isinstance(inspect.getattr_static(kind, name), str | set | list | tuple)


def missing_parts(module, name, theirs):
    """The name, or those of its parameters and methods, that we lack."""
    ours = counterpart(module, name)
    if ours is None:
        return [f"{module}.{name}"]
    parameters = [p.name for p in inspect.signature(theirs).parameters.values() if p.kind is not p.VAR_KEYWORD]
    lacking = [f"{name}({p}=)" for p in parameters if p not in inspect.signature(ours).parameters]
    if inspect.isclass(theirs):
        methods = [method for method in dir(theirs) if not re.fullmatch(r"_.*|.*_|set_\w+_request", method)]
        lacking += [f"{name}.{method}" for method in methods if method not in dir(ours) and is_method(theirs, method)]
    return lacking


def check_parameters_are_validated(name, estimator):
    """Stands in for the check that reads scikit-learn's private table of constraints: nonsense is refused, by name."""
    X = np.random.default_rng(0).uniform(size=(60, 5))
    y = np.arange(60) % 3 == 0
    for parameter in estimator.get_params(deep=False):
        broken = clone(estimator)
        setattr(broken, parameter, type("Nonsense", (), {})())
        with pytest.raises((ValueError, TypeError)) as caught:
            getattr(broken, "fit_resample", broken.fit)(X, y)
        assert parameter in str(caught.value), f"{name} does not name {parameter}: {caught.value}"


def ignoring_match(expect):
    return lambda *args, match=None, **options: expect(*args, **options)


def in_any_order(compare, actual, desired, *args, **options):
    def ordered(rows):
        rows = np.asarray(rows)
        if rows.dtype.kind not in "biuf" or rows.ndim not in (1, 2):
            return rows
        return rows[np.lexsort(rows.reshape(len(rows), -1).round(5).T)]

    compare(ordered(actual), ordered(desired), *args, **options)


def neutralised(item, euclidean):
    """A context in which an error's type counts but not its words, and a sampler's rows but not their order."""
    patches = [mock.patch.object(pytest, name, ignoring_match(getattr(pytest, name))) for name in ("raises", "warns")]
    if hasattr(item.module, "check_param_validation"):
        patches.append(mock.patch.object(item.module, "check_param_validation", check_parameters_are_validated))
    if item.path.relative_to(ROOT).parts[0] in ("under_sampling", "combine"):
        for name in {"assert_array_equal", "assert_allclose"} & set(vars(item.module)):
            patches.append(mock.patch.object(item.module, name, partial(in_any_order, getattr(item.module, name))))
    if euclidean:
        defaults = tuple(Distance(metric="euclidean"))
        patches.append(mock.patch.object(Distance.__new__, "__defaults__", defaults))
    stack = ExitStack()
    for patch in patches:
        stack.enter_context(patch)
    return stack


def label(item):
    """A test as the list names it: `test_smote.py::test_sample_regular`."""
    return f"{item.path.name}::{item.name}"


def matches(name, pattern):
    """Only `*` is special, as test names hold brackets."""
    return fnmatchcase(name, pattern.replace("[", "[[]"))


class Plugin:
    def __init__(self, classes, modules, names):
        self.classes = classes
        self.folders = [ROOT / path for module in modules for path in TESTS[module]]
        self.names = names
        entries = tomllib.loads(DIFFERENCES.read_text(encoding="utf-8"))["difference"]
        self.reasons = {pattern: entry["reason"] for entry in entries for pattern in entry["tests"]}
        self.as_written = [pattern for entry in entries if entry.get("as_written") for pattern in entry["tests"]]
        self.unused = set(self.reasons)
        self.neutralised = Counter()

    def is_wanted(self, item):
        parameters = getattr(getattr(item, "callspec", None), "params", {}).values()
        given = [value if inspect.isclass(value) else type(value) for value in parameters]
        tested = {kind.__name__ for kind in given if issubclass(kind, BaseEstimator)}
        if item.path == ROOT / COMMON_CHECKS:
            return bool(tested & self.names)
        if any(item.path.is_relative_to(folder) for folder in self.folders):
            return True
        return bool(self.classes & (tested | set(item.function.__code__.co_names)))

    def pytest_collection_modifyitems(self, items):
        items[:] = filter(self.is_wanted, items)
        for item in items:
            for pattern in [pattern for pattern in self.reasons if matches(label(item), pattern)]:
                item.add_marker(pytest.mark.xfail(reason=self.reasons[pattern], strict=True))
                self.unused.discard(pattern)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item):
        try:
            return (yield)
        except FAILURES:
            if any(matches(label(item), pattern) for pattern in self.as_written):
                raise
        try:
            with neutralised(item, euclidean=False):
                item.runtest()
            self.neutralised["the wording of errors, or the order of rows"] += 1
            return None
        except AssertionError as error:  # Not an error that is missing: another distance could raise its own.
            failure = error
        try:
            with neutralised(item, euclidean=True):
                item.runtest()
        except FAILURES:
            raise failure from None
        self.neutralised["the default distance too"] += 1
        return None

    def pytest_terminal_summary(self, terminalreporter):
        expected = [report.wasxfail for report in terminalreporter.stats.get("xfailed", [])]
        listed = sum(reason in self.reasons.values() for reason in expected)
        terminalreporter.write_line(f"{listed} failed as listed; imbalanced-learn itself expects the other failures")
        for difference, count in self.neutralised.items():
            terminalreporter.write_line(f"{count} passed only after neutralising {difference}")


def main(arguments):
    names = list(public_names())
    module_of = {name: module.partition(".")[0] for module, name, _ in names}
    classes = {argument for argument in arguments if argument in module_of}
    modules = [argument for argument in arguments if argument in TESTS]
    options = [argument for argument in arguments if argument not in (*classes, *modules)]
    if not classes and not modules:
        modules = list(TESTS)
    wanted = classes | {name for name, module in module_of.items() if module in modules}
    missing = [part for entry in names if entry[1] in wanted for part in missing_parts(*entry)]
    swap(names)
    plugin = Plugin(classes, modules, wanted)
    paths = sorted({path for name in wanted for path in TESTS[module_of[name]]} | {COMMON_CHECKS})
    settings = ["-q", "--tb=short", "--disable-warnings", "-p", "no:cacheprovider", "-c", os.devnull]
    locations = [f"--rootdir={ROOT}", *(str(ROOT / path) for path in paths)]
    status = pytest.main([*settings, *locations, *options], plugins=[plugin])
    problems = [f"gpuimb lacks {part}" for part in missing]
    if modules == list(TESTS):
        problems += [f"No test is named {pattern}" for pattern in sorted(plugin.unused)]
    for problem in problems:
        print(problem)
    return int(status) or int(bool(problems))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
