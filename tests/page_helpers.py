"""Steps on a report in a browser."""

import io

import pandas as pd


def settle(page):
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    page.wait_for_selector("[aria-busy=true]", state="detached")


def set_k(page, k):
    page.locator("#k-value").fill(str(k))
    page.keyboard.press("Enter")
    settle(page)


def find(page, name):
    page.get_by_label("Point", exact=True).fill(name)
    page.keyboard.press("Enter")
    settle(page)


def figure_of(page, name):
    return page.locator(".map").filter(
        has=page.get_by_text(name, exact=True).and_(page.locator("h2 bdi"))
    )


def marked(figure, kind):
    return set(
        figure.locator(f".frame .{kind}").evaluate_all("(all) => all.map((m) => +m.dataset.row)")
    )


def assert_marks(figure, row, true, seen):
    found = [marked(figure, kind) for kind in ("chosen", "kept", "torn", "false")]
    assert found == [{row}, true & seen, true - seen, seen - true]


def pixels(figure):
    return figure.locator("canvas").evaluate("(canvas) => canvas.toDataURL()")


def choose(page, subject):
    page.locator(f"[data-subject={subject}]").click()
    settle(page)


def saved_table(page):
    with page.expect_download() as download:
        page.locator("#csv").click()
    return download.value.suggested_filename, pd.read_csv(
        io.BytesIO(download.value.path().read_bytes())
    )
