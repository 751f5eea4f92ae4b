"""What a researcher reads: the pages, on paper too, and predictions.csv."""

import io
import json
import re
import shutil
import unicodedata

import numpy as np
import pandas
import pytest
from pypdf import PdfReader
from sklearn import metrics

from helpers import QUICK, STORED, box_table, class_folders, film, findings_table, write
from keras_pneumonia.audit import audit
from keras_pneumonia.compare import compare
from keras_pneumonia.evaluate import evaluate
from keras_pneumonia.evaluation.boxes import iou
from keras_pneumonia.reporting.summary import summary
from keras_pneumonia.tune import tune

A4_INSIDE_MARGINS = 718


def mislabelled(table, changes):
    """Every fifth row gets the wrong truth, so that there are mistakes to count."""
    rows = table.read_text().splitlines()
    for i in range(1, len(rows), 5):
        rows[i] = changes(rows[i])
    rows = [f"{row},{'sex' if i == 0 else 'fm'[i % 3 == 0]}" for i, row in enumerate(rows)]
    return write(table, "\n".join(rows).encode())


@pytest.fixture(scope="module")
def findings(once):
    def run(folder):
        table = findings_table(folder, 60, 5000)
        mislabelled(table, lambda row: row.partition(",")[0] + ",viral")
        return evaluate(table, STORED / "multilabel", run_dir=folder / "runs")

    return once("findings_report", run)


@pytest.fixture(scope="module")
def boxes(once):
    def run(folder):
        table = box_table(folder, 40, 5000)
        mislabelled(table, lambda row: row.partition(",")[0] + ",bacterial,2,2,20,20")
        return evaluate(table, STORED / "detector", run_dir=folder / "runs")

    return once("boxes_report", run)


def predictions(outcome):
    return pandas.read_csv(outcome.files[1].with_name("predictions.csv"), keep_default_na=False)


def counts_in_review(outcome):
    found = re.findall(r"<h2>([^:<]+): (\d+)</h2>", outcome.files[1].read_text())
    return {title: int(count) for title, count in found}


def test_the_figures_of_findings_can_be_recomputed_and_the_review_counts_them(findings):
    rows, figures, missed, false = predictions(findings), findings.metrics, 0, 0
    assert figures["auc"]["value"] == pytest.approx(
        metrics.roc_auc_score(rows.diseased, rows.score)
    )
    assert figures["patients"] == rows.patient.nunique()
    assert figures["uncertain"]["value"] == pytest.approx((rows.status == "uncertain").mean())
    right = rows.diseased == (rows.label != "No Finding")
    for sex, name in {"f": "female", "m": "male"}.items():
        found = figures["groups"]["sex"][name]["accuracy"]["value"]
        assert found == pytest.approx(right[rows.sex == sex].mean())
    for name, row in figures["per_class"].items():
        truth, called = rows.truth.str.contains(name), rows.findings.str.contains(name)
        assert row["auc"]["value"] == pytest.approx(metrics.roc_auc_score(truth, rows[f"p_{name}"]))
        assert row["f1"]["value"] == pytest.approx(metrics.f1_score(truth, called))
        missed, false = missed + (truth & ~called).sum(), false + (called & ~truth).sum()
    review = counts_in_review(findings)
    assert (review["Missed findings"], review["False findings"]) == (missed, false)
    page = findings.files[0].read_text()
    assert min(missed, false) > 2 and page.index(f"misses <b>{missed}</b>") < page.index('"tiles"')


def test_the_figures_of_boxes_can_be_recomputed_and_the_review_leads_with_a_miss(boxes):
    rows, missed, false = predictions(boxes), [], 0
    for row in rows.itertuples():
        shown, true = json.loads(row.boxes)[: row.boxes_shown], json.loads(row.true_boxes)
        hit = any(
            one["label"] == other["label"] and iou(*np.array([[one["box"]], [other["box"]]])) >= 0.3
            for one in shown
            for other in true
        )
        missed += [row.file] * (len(true) - hit)
        false += len(shown) - hit
    figures = boxes.metrics["boxes"]
    assert figures["sensitivity"]["value"] == pytest.approx(1 - len(missed) / figures["boxes"])
    assert figures["false_boxes_per_image"]["value"] == pytest.approx(false / len(rows))
    review = counts_in_review(boxes)
    assert (review["Missed boxes"], review["False boxes"]) == (len(missed), false)
    assert re.search(r"<br>(\S+)</figcaption>", boxes.files[1].read_text())[1] in missed


def test_unreadable_and_refused_images_come_first_with_the_model_data_and_date(in_tmp):
    data = class_folders(in_tmp / "site", 0)
    for i in range(12):
        write(
            data / ("normal", "viral")[i % 2] / f"{i}.png",
            255 - film(patient=i + 5000) if i > 3 else b"",
        )
    outcome = evaluate(data, STORED / "multilabel")
    first, second, *_ = summary(outcome.metrics, [])
    assert "refused all 8 images" in first and second.startswith("4 files could not be read")
    page = outcome.files[0].read_text()
    assert re.search(r"Model multilabel/1@\w{8} · class folders, pictures \w{8} · \d{4}-", page)
    assert page.index("refused all") < page.index("4 files") < page.index("Accuracy")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_every_column_of_every_page_survives_a4_and_a_tablet(
    findings, boxes, demo_model, no_healthy_run, in_tmp
):
    from playwright.sync_api import sync_playwright

    small = {"config": QUICK | {"image_size": 32, "epochs": 1}}
    pages = [*findings.files, *boxes.files, demo_model / "report.html", no_healthy_run.files[1]]
    pages += [audit(findings_table(in_tmp / "x", 40))["report"]]
    pages += [compare("demo", "tiny,gradient_boosting", folds=2, **small)["files"][0]]
    pages += [tune("demo", trials=2, timed=0, **small).files[1]]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        for path in pages:
            page.goto((in_tmp / path).as_uri())
            for media, width in (("screen", 768), ("print", A4_INSIDE_MARGINS)):
                page.emulate_media(media=media)
                page.set_viewport_size({"width": width, "height": 1000})
                edges = "cells => cells.map(cell => cell.getBoundingClientRect().right)"
                assert max(page.locator("th, td").evaluate_all(edges), default=0) <= width, path
            printed = PdfReader(io.BytesIO(page.pdf(format="A4"))).pages
            text = "".join("".join(sheet.extract_text() for sheet in printed).split())
            for heading in page.locator("thead th").all_inner_texts():
                assert "".join(heading.split()) in unicodedata.normalize("NFKC", text), path
        browser.close()
