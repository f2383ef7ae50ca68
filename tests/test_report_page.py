"""The report, in a real browser."""

import pytest
from playwright.sync_api import expect, sync_playwright

from microseg_monai import segment_all
from microseg_monai.workflows.demo import write_phantom_case
from tests.helpers import program

NAME = "=<img src=x onerror=alert(1)> & #1"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)
        yield browser.new_page()
        browser.close()


def test_the_index_leads_to_a_working_report(page, model, phantom, tmp_path):
    write_phantom_case(tmp_path, phantom)
    for path in list((tmp_path / "images").iterdir()):
        path.rename(path.with_name(path.name.replace(phantom.scan.name, NAME)))
    segment_all(tmp_path / "images", model, tmp_path / "out", psa=6.5)
    trouble, fetched = [], []
    for event in ("pageerror", "dialog", "console"):
        page.on(event, lambda item: trouble.append(item))
    page.on("request", lambda request: fetched.append(request.url))

    page.goto((tmp_path / "out" / "index.html").as_uri())
    page.get_by_role("link", name=NAME).click()
    expect(page.locator("h1")).to_have_text(f"Case {NAME}")
    expect(page.locator("#volume")).to_contain_text(" ml")
    expect(page.locator(".cut figcaption")).to_have_text(["Axial", "Sagittal", "Coronal"])
    expect(page.locator("#probe-line")).to_be_attached()
    expect(page.locator("#outline")).to_be_visible()
    middle = page.locator("#frame").get_attribute("href")

    page.locator("#slider").fill("0")
    expect(page.locator("#caption")).to_have_text("Frame 1 of 48 at -62.0°: 0 mm²")
    assert page.locator("#frame").get_attribute("href") != middle
    page.locator("#plot").click()
    expect(page.locator("#outline")).to_be_visible()
    expect(page.locator("#doubt")).to_be_hidden()
    page.locator("#show-doubt").check()
    expect(page.locator("#doubt")).to_be_visible()
    page.locator("#show-outline").uncheck()
    expect(page.locator("#outline")).to_be_hidden()

    assert trouble == [] and len([url for url in fetched if not url.startswith("data:")]) == 2
    assert (tmp_path / "out" / "cases.csv").read_text().splitlines()[1].startswith("'=")
