import gpuimb as gi


def test_results_by_a_column_reach_the_report_and_outlast_the_data(run, tmp_path):
    gi.make_transactions(2_000, fraud_rate=0.05, random_state=0).to_csv("payments.csv", index=False)
    quick = ["--target", "fraud", "--models", "logistic", "--techniques", "none", "--out", "out"]
    outcome = run("compare", "payments.csv", *quick, "--by", "channel", "--by", "time", "--drop", "channel")
    results = gi.load("out/results.gpuimb")
    model = gi.load("out/model.gpuimb")
    assert results.segments["by"].unique().tolist() == ["all", "channel", "time"]
    assert "channel" not in results.findings.model_facts["columns"]
    assert f"{model.threshold_:.6g}" in results.findings.model_facts["used"]
    assert f"That model's cutoff was {results.summary['threshold'][0]:.3g}." in " ".join(outcome.out.split())
    assert "chanel" in run("compare", "payments.csv", *quick, "--by", "chanel", status=1).err

    (tmp_path / "payments.csv").unlink()
    run("report", "out/results.gpuimb", "--out", "again.html")
    page = (tmp_path / "again.html").read_text(encoding="utf-8")
    assert page == (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert ">in store<" in page
