from pathlib import Path

import pytest

import gpuimb as gi
from gpuimb.cli.inputs import _read_split
from gpuimb.cli.options import Sampling
from tests.report.made_up import scored_rows

TRUTH, SCORES = scored_rows(400, prevalence=0.2)
EXPLORE = ("explore", "a.csv", "--truth", "y", "--score", "s", "--out", "a.html")


@pytest.fixture(autouse=True)
def scored(run):
    Path("a.csv").write_text("y,s\n" + "".join(f"{y},{s}\n" for y, s in zip(TRUTH, SCORES, strict=True)))


@pytest.mark.parametrize(("typed", "understood"), [("0.5%", "0.5%"), ("0,5%", "0.5%"), ("0.5", "50%"), ("0,05", "5%")])
def test_a_prevalence_is_said_back_as_a_percentage(run, typed, understood):
    said = run(*EXPLORE, "--prevalence", typed)
    assert f"In use, {understood} of rows are positive." in said.out
    assert (f"Taking --prevalence {typed} as {understood}." in said.err) == (typed != understood)


def test_limits_choose_the_cutoff(run):
    said = run(*EXPLORE, "--min-precision", "70%", "--max-flagged", "40", "--min-recall", "0,1").out
    best = gi.sweep(TRUTH, SCORES).best("recall", min_precision=0.7, max_flagged=40)
    assert f"Threshold {best.threshold!r} (best by recall on all rows, recall at least 10%, precision" in said


def test_fit_takes_percentages_and_decimal_commas(run):
    flags = ("--model", "logistic", "--cost-fp", "1,5", "--cost-fn", "9", "--prevalence", "2%", "--min-recall", "80%")
    assert "Taking --cost-fp 1,5 as 1.5." in run("fit", "a.csv", "--target", "y", "--out", "a.gpuimb", *flags).err
    settings = gi.load("a.gpuimb").get_params()
    assert (settings["objective"], settings["min_recall"]) == (gi.Costs(fp=1.5, fn=9, prevalence=0.02), 0.8)


@pytest.mark.parametrize(
    ("flags", "status", "reason"),
    [
        (["--min-recall", "90"], 2, "For 90 per cent, write 90%."),
        (["--alpha", "small"], 2, "--alpha takes a share between 0 and 1, or a percentage"),
        (["--max-flagged", "5%"], 2, "--max-flagged takes a number of rows"),
        (["--cost-fp", "1", "--cost-fn", "1,000"], 1, "--cost-fn 1,000 can be read in two ways. Write 1000 or 1."),
        (["--threshold", "0,3", "--max-flagged", "9"], 1, "--max-flagged helps to choose a cutoff, but --threshold"),
        (["--choose-on", "a"], 1, "--choose-on names a group of rows, so it needs --split."),
    ],
)
def test_what_is_not_understood_is_refused_with_a_reason(run, flags, status, reason):
    assert reason in run(*EXPLORE, *flags, status=status).err


@pytest.mark.parametrize("text", ["60/20/20", "60,20,20", "60%/20%/20%", "0,6/0,2/0,2", "0.6:0.2:0.2"])
def test_shares_of_a_split(text):
    assert _read_split(text, str) == (0.6, 0.2, 0.2)


@pytest.mark.parametrize(("text", "strategy"), [("0,25", 0.25), ("12,5%", "12.5%"), ("80:20", "80:20")])
def test_an_amount(text, strategy):
    assert Sampling(amount=text).options([]) == {"sampling_strategy": strategy}
