import numpy as np
import pytest

import gpuimb as gi

pytestmark = pytest.mark.browser
HOSTILE = "</script><img src=x onerror=alert(1)> <<score>> {0}"


@pytest.mark.parametrize("width", [1366, 390])
def test_the_page_shows_the_verdict_and_every_chart_and_keeps_text_as_text(browse, tmp_path, width):
    old, new = (gi.make_transactions(3_000, fraud_rate=0.05, random_state=seed) for seed in (0, 1))
    old[HOSTILE] = np.where(old["abroad"], HOSTILE, "plain")
    new[HOSTILE] = HOSTILE
    model = gi.ImbalancedClassifier(objective=gi.Costs(fp=1, fn=9), random_state=0)
    model.fit(old.drop(columns=["fraud", "transaction_id"]), old["fraud"])
    check = model.check(new, "fraud", by=HOSTILE, time=np.where(new["abroad"], HOSTILE, "plain"))
    check.to_html(tmp_path / "check.html", title=HOSTILE)
    page = browse((tmp_path / "check.html").read_text(encoding="utf-8"), width)
    assert page.inner_text("h1") == check.verdict
    assert page.inner_text("#columns .column b >> nth=0") == HOSTILE
    assert page.locator(".chart svg").count() == page.locator(".chart").count() == 10
    assert "undefined" not in page.inner_text("main")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
