import contextlib
import errno
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import gpuimb as gi
from gpuimb.cli import main
from gpuimb.cli.wording import in_flags
from gpuimb.errors import Parameter, PythonOnly, Row, Technique
from tests.cli.conftest import rows_of

QUICK = ("--models", "logistic", "--techniques", "none,smote")


def payments(n_rows=400):
    """Cells that a careless reader would change."""
    random = np.random.default_rng(0)
    fraud = np.arange(n_rows) % 8 == 0
    return pd.DataFrame(
        {
            "id": [str(2**60 + 7 * i) for i in range(n_rows)],
            "zip": random.choice(["01234", "10115", "80331"], n_rows),
            "size": np.where(random.random(n_rows) < 0.3 + 0.5 * fraud, "1", random.choice(["S", "M", "L"], n_rows)),
            "amount": [f"{amount:.2f}" for amount in random.gamma(2, 20, n_rows) + 60 * fraud],
            "age": [" ?" if i % 9 == 0 else str(20 + i % 50) for i in range(n_rows)],
            "day": pd.date_range("2024-01-13", periods=n_rows).strftime("%d/%m/%Y"),
            "abroad": random.choice(["yes", "no"], n_rows),
            "Fraud": np.where(fraud, "'1'", "'-1'"),
        }
    )


@pytest.fixture
def file(tmp_path):
    payments().to_csv(tmp_path / "payments.csv", index=False)
    return tmp_path / "payments.csv"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A folder that `compare` wrote, with costs."""
    folder = tmp_path_factory.mktemp("trained")
    payments().to_csv(folder / "payments.csv", index=False)
    flags = ["--target", "fraud", "--positive", "1", "--cost-fp", "5", "--cost-fn", "AMOUNT", *QUICK]
    assert main(["compare", str(folder / "payments.csv"), *flags, "--out", str(folder)]) == 0
    return folder


def test_help_imports_nothing_heavy():
    code = "import sys, gpuimb.cli; gpuimb.cli.main(['compare', '--help']); print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "--target" in done.stdout
    assert not {"numpy", "pandas", "pyarrow", "duckdb", "sklearn"} & set(done.stderr.split())


def test_help_names_every_model_and_method(run):
    from gpuimb.classifier import MODELS
    from gpuimb.sampling import SAMPLERS

    assert set(MODELS) <= set(run("compare", "--help").out.replace(",", " ").split())
    assert set(SAMPLERS) - {"none"} <= set(run("resample", "--help").out.replace(",", " ").replace(".", " ").split())


def test_the_module_exits_non_zero_with_no_traceback(tmp_path):
    command = [sys.executable, "-m", "gpuimb", "explore", "no.csv", "--truth", "y", "--score", "s", "--out", "a.html"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (1, "Error: No such file or directory: no.csv\n")


def test_a_closed_pipe_does_not_stop_the_work(file):
    flags = ["--target", "fraud", "--method", "oversample", "--out", file.with_name("out.csv")]
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "gpuimb", "resample", file, *flags], stdout=writer, stderr=writer)
    os.close(writer)
    assert (done.returncode, len(rows_of(file.with_name("out.csv")))) == (0, 701)


def test_info(run):
    assert f"numpy {np.__version__}" in " ".join(run("info").out.split())


def test_demo_then_the_command_that_it_suggests(run):
    said = run("demo", "--rows", 2_000, *QUICK).out
    assert len(pd.read_csv("gpuimb-demo/summary.csv")) == 2
    run(*said.splitlines()[-1].split()[1:])
    table = gi.make_transactions(2_000, random_state=0)
    expected = gi.load("gpuimb-demo/model.gpuimb").positive_probability(table)
    np.testing.assert_allclose(pd.read_csv("gpuimb-demo/scored.csv")["probability"], expected, rtol=1e-9)


def test_compare_gives_what_the_library_gives(run):
    table = gi.make_transactions(2_000, random_state=0).drop(columns="card_tier")
    table.to_csv("a.csv", index=False)
    flags = ["--drop", "Abroad", "--split", "50/20/30", "--k", 3, "--amount", "20%", "--min-recall", 0.5, "--seed", 4]
    run("compare", "a.csv", "--target", "fraud", *QUICK, *flags, "--kind", "amount=rank", "--out", "out")
    expected = gi.compare(
        table.astype({"channel": str}),
        "fraud",
        models=["logistic"],
        techniques=["none", "smote"],
        drop=["abroad"],
        split=(0.5, 0.2, 0.3),
        sampler_options={"k_neighbors": 3, "sampling_strategy": "20%"},
        column_kinds={"amount": "rank"},
        min_recall=0.5,
        random_state=4,
    )
    pd.testing.assert_frame_equal(gi.load("out/results.gpuimb").summary, expected.summary, rtol=1e-4)


def test_compare_writes_four_files_and_report_rebuilds_the_page(run, trained):
    findings = gi.load(trained / "results.gpuimb").findings
    assert (findings.positive, findings.ranked_by) == ("'1'", "cost")
    assert "id" not in findings.settings["predictors"]
    run("report", trained / "results.gpuimb", "--out", "again.html")
    assert Path("again.html").read_bytes() == (trained / "report.html").read_bytes()
    assert len(rows_of(trained / "summary.csv")) == 3


@pytest.mark.parametrize(
    ("flags", "split"),
    [(("--time", "DAY"), "in order of 'day'"), (("--group", "age"), "'age' is missing"), (("--folds", 2), "2-fold")],
)
def test_compare_splits(run, file, flags, split):
    fails = "missing" in split
    outcome = run("compare", file, "--target", "fraud", *QUICK, *flags, "--out", "out", status=int(fails))
    assert split in (outcome.err if fails else gi.load("out/results.gpuimb").findings.settings["split"])


def test_a_dropped_column_may_hold_anything(run):
    payments().assign(amount=["twelve", *range(399)]).to_csv("a.csv", index=False)
    command = ("compare", "a.csv", "--target", "fraud", *QUICK, "--out", "out")
    assert "Column 'amount' holds 'twelve' in data row 1" in run(*command, status=1).err
    run(*command, "--drop", "amount")


def test_labels_in_another_letter_case_are_one_label(run):
    pd.DataFrame({"y": ["no", "Yes", "no", "yes", "yes", "NO"], "s": [1, 5, 2, 6, 7, 3]}).to_csv("a.csv", index=False)
    outcome = run("explore", "a.csv", "--truth", "y", "--score", "s", "--positive", "YES", "--out", "a.html")
    assert "read as 'no', 'yes'" in outcome.err
    assert "1.0000" in outcome.out


@pytest.mark.parametrize(
    ("labels", "typed", "found"),
    [
        ("0 1", "1", "1"),
        ("0.0 1.0", "1", "1"),
        ("1 -1", "-1", "-1"),
        ("'1' '-1'", "1", "'1'"),
        ("true FALSE", "0", "False"),
    ],
)
def test_positive_finds_the_label(run, labels, typed, found):
    Path("a.csv").write_text("y,s\n" + "".join(f"{y},{i}\n" for i, y in enumerate(labels.split() * 2)))
    said = run("explore", "a.csv", "--truth", "y", "--score", "s", "--positive", typed, "--out", "a.html").out
    assert f"the positive class is {found}." in said


def test_predict_gives_real_cells_back_and_the_models_own_answers(run, trained):
    run("predict", trained / "model.gpuimb", trained / "payments.csv", "--out", "scored.csv")
    scored = rows_of("scored.csv")
    assert [row[:-2] for row in scored] == rows_of(trained / "payments.csv")
    assert scored[0][-2:] == ["probability", "prediction"]
    model, table = gi.load(trained / "model.gpuimb"), gi.read_table(trained / "payments.csv")
    assert [row[-1] for row in scored[1:]] == model.predict(table).tolist()
    assert {row[-1] for row in scored[1:]} == {"'1'", "'-1'"}


def test_predict_reads_a_few_rows_with_the_types_of_the_model(run, trained):
    run("predict", trained / "model.gpuimb", trained / "payments.csv", "--out", "all.csv")
    table = payments().drop(columns=["Fraud", "id"])
    # Alone, these rows would show numbers for zip and size, and nothing for age.
    few = table[(table["zip"] == "01234") & (table["size"] == "1") & (table["age"] == " ?")]
    few = few.assign(zip="1234", abroad=few["abroad"].str.upper()).rename(columns=str.upper).iloc[:, ::-1]
    few.to_csv("few.csv", index=False, sep=";")
    assert [
        line[:32]
        for line in run("predict", trained / "model.gpuimb", "few.csv", "--out", "few.parquet").err.splitlines()
        if "Warning" in line
    ] == ["Warning: Column 'age' is missing"]
    expected = pd.read_csv("all.csv")["probability"][few.index]
    np.testing.assert_allclose(pd.read_parquet("few.parquet")["probability"], expected, rtol=1e-6)


def test_predict_names_what_is_wrong_with_new_rows(run, trained):
    command = ("predict", trained / "model.gpuimb", "new.csv", "--out", "scored.csv")
    payments(20).drop(columns="age").to_csv("new.csv", index=False)
    assert "has no column 'age'" in run(*command, status=1).err
    payments(20).assign(age="old").to_csv("new.csv", index=False)
    assert "'age' holds 'old' in data row 1, where a number is needed" in run(*command, status=1).err
    payments(20).assign(Probability=1).to_csv("new.csv", index=False)
    assert "already has a column 'Probability'. Choose another name with --prefix" in run(*command, status=1).err
    payments(20).assign(abroad="oui").to_csv("new.csv", index=False)
    assert "Warning: Column 'abroad' has values that the model was not trained on" in run(*command).err


def test_predict_with_a_model_of_three_classes(run):
    table = pd.DataFrame({"x": np.arange(60.0), "grade": pd.Categorical([1, 2] * 30), "flag": [True, False] * 30})
    table["region"] = ["NA"] * 20 + ["EU", "AS"] * 20
    model = gi.ImbalancedClassifier(random_state=0).fit(table, np.repeat(["a", "b", "c"], 20))
    model.save("m.gpuimb")
    table.assign(flag=["yes", "no"] * 30).to_csv("a.csv", index=False)
    run("predict", "m.gpuimb", "a.csv", "--out", "b.csv")
    scored = pd.read_csv("b.csv")
    np.testing.assert_allclose(scored.filter(like="probability_"), model.predict_proba(table), rtol=1e-6)
    assert scored["prediction"].tolist() == model.predict(table).tolist()


def test_explore_adds_the_classification_to_the_real_cells(run):
    Path("a.csv").write_text("zip;ill;risk;loss\n007;no;0,10;1\n008;yes;0,30;50\n009;no;0,60;1\n010;yes;0,80;50\n")
    flags = ["--truth", "ill", "--score", "risk", "--cost-fp", 1, "--cost-fn", "loss", "--classified", "b.csv"]
    assert "0.3 (best by cost" in run("explore", "a.csv", *flags, "--out", "a.html").out
    assert [row[:-1] for row in rows_of("b.csv", ";")] == rows_of("a.csv", ";")
    assert [row[-1] for row in rows_of("b.csv", ";")] == ["flagged", "false", "true", "true", "true"]
    run("explore", "a.csv", *flags, "--threshold", 0.7, "--column", "treat", "--out", "a.html")
    assert [row[-1] for row in rows_of("b.csv", ";")] == ["treat", "false", "false", "false", "true"]
    assert "<html" in Path("a.html").read_text(encoding="utf-8")


def test_resample_keeps_real_rows_and_spells_new_ones_like_them(run, file):
    outcome = run("resample", file, "--target", "fraud", "--method", "smote", "--out", "out.csv")
    assert "'id' looks like an identifier" in outcome.err
    assert rows_of("out.csv")[:401] == rows_of(file)
    real, new = payments().query("Fraud == \"'1'\""), pd.read_csv("out.csv", dtype=str, keep_default_na=False)[400:]
    assert len(new) == 300
    for name in ("id", "zip", "size", "abroad", "Fraud"):
        assert set(new[name]) <= set(real[name])
    assert new["day"].str.fullmatch(r"\d\d/\d\d/202\d").all()
    assert new["age"].str.fullmatch(r"\d\d| \?").all()
    assert not set(new["amount"]) & set(real["amount"])


@pytest.mark.parametrize(
    ("method", "sampler"), [("smote_tomek", gi.SMOTETomek), ("undersample", gi.RandomUnderSampler)]
)
def test_resample_gives_what_the_library_gives(run, method, sampler):
    table = gi.make_transactions(1_000, random_state=0).drop(columns="transaction_id")
    table.to_parquet("a.parquet")
    run("resample", "a.parquet", "--target", "fraud", "--method", method, "--amount", 0.5, "--seed", 3, "--out", "b.pq")
    table = pd.read_parquet("a.parquet")
    X, y = sampler(sampling_strategy=0.5, random_state=3).fit_resample(table.drop(columns="fraud"), table["fraud"])
    pd.testing.assert_frame_equal(pd.read_parquet("b.pq"), X.assign(fraud=y).reset_index(drop=True))
    assert pq.read_schema("b.pq").types == pq.read_schema("a.parquet").types


def test_resample_keeps_the_files_conventions(run):
    text = "Länge;y\n" + "".join(f"{i},5 €;{'ja' if i < 3 else 'nein'}\n" for i in range(9))
    Path("a.csv").write_bytes(text.encode("cp1252"))
    flags = ["--target", "y", "--method", "smote", "--k", 2, "--encoding", "cp1252"]
    run("resample", "a.csv", *flags, "--out", "b.csv")
    written = Path("b.csv").read_text(encoding="utf-8")
    assert written.startswith("\ufeff" + text)
    assert pd.Series(written.splitlines()[10:]).str.fullmatch(r"[012],\d+ €;ja").tolist() == [True] * 3
    run("resample", "a.csv", *flags, "--out", "b.tsv.gz")
    assert pd.read_csv("b.tsv.gz", sep="\t").equals(pd.read_csv("b.csv", sep=";"))


def test_resample_to_parquet_has_types_and_keeps_codes(run, file):
    run("resample", file, "--target", "fraud", "--method", "smote", "--out", "out.parquet")
    table = pq.read_table("out.parquet")
    text, whole = pa.string(), pa.int64()
    assert table.schema.types == [whole, text, text, pa.float64(), whole, pa.date32(), text, text]
    assert table["id"][:400].cast(text).to_pylist() == payments()["id"].tolist()


def test_padded_ages_are_numbers_and_keep_their_zeros(run):
    Path("a.csv").write_text("age,y\n" + "".join(f"{age:02},{int(age in (1, 9))}\n" for age in range(30)))
    flags = ["--target", "y", "--method", "smote", "--k", 1, "--out"]
    for out in ("b.csv", "b.parquet"):
        assert "numbers:    age" in run("resample", "a.csv", *flags, out).err
    ages = [row[0] for row in rows_of("b.csv")[1:]]
    assert ages == pq.read_table("b.parquet")["age"].to_pylist()
    assert {"01", "09"} < set(ages[30:]) <= set(ages[1:10])


def test_resample_carries_any_parquet_type_and_orders_numbers_as_told(run):
    cells = {"items": [[i] for i in range(9)], "size": [1, 3, 3] * 3, "y": [1, 1, 0, 0, 0, 0, 0, 0, 0]}
    text = pa.string_view() if int(pa.__version__.split(".")[0]) >= 21 else pa.string()  # Earlier ones cannot write it.
    pq.write_table(pa.table(cells | {"shop": pa.array(["a"] * 9, text)}), "a.parquet")
    flags = ["--kind", "items=ignore", "--kind", "size=1,2,3", "--k", 1, "--out", "b.parquet"]
    run("resample", "a.parquet", "--target", "y", "--method", "smote", *flags)
    table = pq.read_table("b.parquet")
    assert table[:9].to_pylist() == pq.read_table("a.parquet").to_pylist()
    assert set(table["size"][9:].to_pylist()) <= {1, 2, 3}
    assert set(table["items"][9:].combine_chunks().flatten().to_pylist()) == {0, 1}


def test_annotate_drops_nothing_and_its_weights_count_the_resampled_rows(run, file):
    flags = ("resample", file, "--target", "fraud", "--method", "smote_enn")
    run(*flags, "--out", "plain.csv")
    assert "mean" in run(*flags, "--annotate", "--summary", "--out", "all.csv").out
    header, *rows = rows_of("all.csv")
    assert header[8:] == ["resample_source", "resample_weight"]
    assert [row[:8] for row in rows if row[8] == "real"] == rows_of(file)[1:]
    assert [row[:8] for row in rows if row[9] == "1"] == rows_of("plain.csv")[1:]


def test_weighting_adds_a_column(run, file):
    run("resample", file, "--target", "fraud", "--method", "weighting", "--out", "out.csv")
    assert pd.read_csv("out.csv").groupby("Fraud")["resample_weight"].sum().tolist() == pytest.approx([200, 200])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("compare --target frod", "has no column 'frod'. Did you mean 'Fraud'?"),
        ("compare --target fraud --positive 2", "--positive '2' is not a label of column 'Fraud'"),
        ("compare --target zip --min-recall 0.5", "to detect with --positive"),
        ("compare --target age", "Column 'age' has no label in 45 rows, first in data row 1"),
        ("compare --target fraud --drop fraud", "is the target"),
        ("compare --target fraud --models forest", "random_forest"),
        ("compare --target fraud --cost-fn 5", "need both --cost-fp"),
        ("compare --target fraud --split 60/30/30", "--split takes shares that add up"),
        ("compare --target fraud --folds 1", "--folds must be"),
        ("compare --target fraud --kind zip", "--kind takes COLUMN=KIND"),
        ("compare --target fraud --kind zip=word", "The kinds are numeric"),
        ("compare --target fraud --separator ab", "--separator takes one character"),
        ("compare --target fraud --encoding nope", "cannot be read as nope"),
        ("resample --target fraud --method smite", "There is no method 'smite'"),
        ("resample --target fraud --method smote --k 60", "--k 60 needs 61. Use --k 49 or oversample."),
        ("resample --target fraud --method oversample --k 3", "takes no --k"),
        ("resample --target fraud --method smote --set missing=x", "--set missing=x is not a rule"),
        ("resample --target amount --method smote", "--target has"),
        ("explore --truth fraud --score amount --positive 1 --positive=-1", "--positive names"),
        ("explore --truth fraud --score age", "Column 'age' has no number in 45 rows"),
        ("explore --truth fraud --score abroad", "where a number is needed"),
    ],
)
def test_errors_name_their_cause_and_write_nothing(run, file, flags, message):
    command, *flags = flags.split()
    assert (
        message in run(command, file, *flags, "--out", "out.html" if command == "explore" else "out.csv", status=1).err
    )
    assert not list(Path().glob("out.*"))


def test_wrong_usage_exits_with_two(run):
    assert "--target" in run("compare", "a.csv", "--out", "out", status=2).err


def test_no_command_writes_over_its_input(run, file, trained):
    before = file.read_bytes()
    Path("link.csv").symlink_to(file)
    Path("summary.csv").write_bytes(before)
    for command in (
        ("resample", file, "--target", "fraud", "--method", "smote", "--out", "link.csv"),
        ("resample", "link.csv", "--target", "fraud", "--method", "smote", "--out", "./payments.csv"),
        ("resample", file, "--target", "fraud", "--method", "smote", "--out", "new/../payments.csv"),
        ("predict", trained / "model.gpuimb", file, "--out", file),
        ("explore", file, "--truth", "fraud", "--score", "amount", "--out", file),
        ("explore", file, "--truth", "fraud", "--score", "amount", "--out", "a.html", "--classified", file),
        ("compare", "summary.csv", "--target", "fraud", "--out", "."),
        ("report", trained / "results.gpuimb", "--out", trained / "results.gpuimb"),
    ):
        assert "is the input" in run(*command, status=1).err
    assert file.read_bytes() == Path("summary.csv").read_bytes() == before


def test_a_kill_during_a_write_leaves_the_earlier_file(run, file, monkeypatch):
    def write_half(*_):
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr("gpuimb.io.writing._lines", write_half)
    Path("out.csv").write_text("earlier")
    run("resample", file, "--target", "fraud", "--method", "oversample", "--out", "out.csv", status=130)
    assert Path("out.csv").read_text() == "earlier"
    assert sorted(path.name for path in Path().iterdir()) == ["out.csv", "payments.csv"]


def test_odd_names_stay_text(run):
    names = {"amount": '=1+1"; DROP {c}', "zip": "\x1b[2Jzip", "Fraud": "=cmd|'/c calc'"}
    payments().rename(columns=names).to_csv("a.csv", index=False)
    outcome = run("resample", "a.csv", "--target", names["Fraud"], "--method", "smote", "--out", "b.csv")
    assert "\x1b" not in outcome.err
    assert rows_of("b.csv")[:401] == rows_of("a.csv")


@pytest.mark.parametrize(
    ("part", "words"),
    [
        ("Column 'k_neighbors' has folds=3 at position 1", "Column 'k_neighbors' has folds=3 at position 1"),
        (Parameter("k_neighbors", 2), "--k 2"),
        (Parameter("pos_label"), "--positive"),
        (Parameter("column_kinds", {"my col": "rank"}), "--kind 'my col=rank'"),
        (Parameter("column_kinds", {"size": ["S", "M"]}), "--kind size=S,M"),
        (Parameter("drop", ["a", "b"]), "--drop a --drop b"),
        (Parameter("split", (0.5, 0.2, 0.3)), "--split 0.5/0.2/0.3"),
        (Parameter("interpolation", "box"), "--set interpolation=box"),
        (Row(1_999), "in data row 2,000"),
        (Technique("RandomOverSampler"), "oversample"),
        (PythonOnly(" Use X.compute()."), ""),
    ],
)
def test_a_messages_parts_are_put_in_flags(part, words):
    assert in_flags(part) == words


@pytest.mark.parametrize("method", ["smote", "adasyn", "enn", "nearmiss", "cleaning_rule", "borderline"])
def test_k_reaches_each_method(run, file, method):
    for k in (1, 9):
        run("resample", file, "--target", "fraud", "--method", method, "--k", k, "--out", f"{k}.csv")
    assert rows_of("1.csv") != rows_of("9.csv")


@pytest.mark.parametrize(
    ("techniques", "names"),
    [("smote", {"k_neighbors"}), ("none,enn", {"n_neighbors"}), ("smote,adasyn", {"k_neighbors", "n_neighbors"})],
)
def test_k_reaches_every_technique_of_a_comparison(run, file, monkeypatch, techniques, names):
    compare, seen = gi.compare, {}
    monkeypatch.setattr(gi, "compare", lambda *given, **options: seen.update(options) or compare(*given, **options))
    run(
        "compare", file, "--target", "fraud", "--models", "logistic", "--techniques", techniques, "--k", 2, "--out", "a"
    )
    assert seen["sampler_options"] == dict.fromkeys(names, 2)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_categories_in_mixed_case_give_the_clean_files_result(run, suffix):
    clean = payments()
    mixed = clean.assign(
        abroad=[(str.upper, str.title, str, str)[i % 4](cell) for i, cell in enumerate(clean["abroad"])]
    )
    for name, table in (("clean", clean), ("mixed", mixed)):
        getattr(table, f"to_{suffix}")(f"{name}.{suffix}", index=False)
        said = run("compare", f"{name}.{suffix}", "--target", "fraud", *QUICK, "--out", name).err
    assert "Column 'abroad' has categories that differ only in letter case, which are read as 'no', 'yes'" in said
    assert rows_of("mixed/summary.csv") == rows_of("clean/summary.csv")


@pytest.mark.parametrize("failing", ["Comparison.to_html", "Comparison.save", "ImbalancedClassifier.save"])
def test_a_full_disk_leaves_the_earlier_set_of_outputs(run, file, trained, monkeypatch, failing):
    def fill_the_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    shutil.copytree(trained, "out")
    owner, method = failing.split(".")
    monkeypatch.setattr(getattr(gi, owner), method, fill_the_disk)
    assert "No space" in run("compare", file, "--target", "fraud", *QUICK, "--out", "out", status=1).err
    assert {p.name: p.read_bytes() for p in Path("out").iterdir()} == {
        p.name: p.read_bytes() for p in trained.iterdir()
    }


def test_ctrl_c_that_a_library_turns_into_an_error_exits_with_130(run, file, monkeypatch):
    def write_as_duckdb_does(*_):
        with contextlib.suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        raise RuntimeError("Query interrupted")

    monkeypatch.setattr("gpuimb.io.writing._lines", write_as_duckdb_does)
    run("resample", file, "--target", "fraud", "--method", "oversample", "--out", "out.csv", status=130)
    assert [path.name for path in Path().iterdir()] == ["payments.csv"]


def test_group_and_time_are_passed_on_together(run, file, monkeypatch):
    def refuse(table, target, *, group, time, **_):
        raise ValueError(f"{group} by {time}, a {table[time].type}")

    monkeypatch.setattr(gi, "compare", refuse)
    flags = ("--target", "fraud", "--group", "ZIP", "--time", "Day", "--out", "out")
    assert "zip by day, a date32" in run("compare", file, *flags, status=1).err
