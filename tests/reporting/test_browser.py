"""The page in Chromium, from a file. Needs chromium and chromedriver on PATH."""

import base64
import json
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from tests.results.support import HOSTILE

FLAGS = (
    "headless",
    "disable-gpu",
    "disable-quic",
    "no-first-run",
    "disable-background-networking",
    "disable-component-update",
    "disable-sync",
    "host-resolver-rules=MAP * ~NOTFOUND",
)


@pytest.fixture
def browser(tmp_path):
    chromium, driver = shutil.which("chromium") or shutil.which("chromium-browser"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in (*FLAGS, f"user-data-dir={tmp_path / 'profile'}", *["no-sandbox"] * as_root):
        options.add_argument(f"--{flag}")
    # Without this, a new profile would open the search engine's start page.
    options.add_experimental_option("prefs", {"session": {"restore_on_startup": 4, "startup_urls": ["about:blank"]}})
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


def visit(browser, page):
    """Opens a page, and returns the other URLs that it requested and the messages that it wrote to the console."""
    browser.get(page.as_uri())
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    sent = [event["params"] for event in events if event["method"] == "Network.requestWillBeSent"]
    urls = {one["request"]["url"] for one in sent if one["documentURL"] == page.as_uri()}
    return {url for url in urls if not url.startswith("data:")} - {page.as_uri()}, browser.get_log("browser")


def test_the_page_stands_alone_and_names_stay_text(browser, hostile, tmp_path):
    control = tmp_path / "control.html"
    control.write_text('<img src="missing.png">')
    requests, errors = visit(browser, control)
    assert requests == {(tmp_path / "missing.png").as_uri()}
    assert errors

    page = shutil.copyfile(hostile / "report.html", tmp_path / "alone.html")
    assert visit(browser, page) == (set(), [])
    assert not browser.find_elements(By.CSS_SELECTOR, "script, [onerror], img:not(figure > img)")
    assert browser.find_element(By.TAG_NAME, "h1").text == "a&lt;b"
    for place in (".failed", "summary", "pre", "#reproduce li", "#reproduce table", "#settings", "header"):
        assert HOSTILE[0] in browser.find_element(By.CSS_SELECTOR, place).text

    folded = browser.find_element(By.CSS_SELECTOR, "details:not([open])")
    folded.find_element(By.TAG_NAME, "summary").click()
    names = folded.find_element(By.TAG_NAME, "table").find_elements(By.CSS_SELECTOR, "tbody th")
    assert [name.text.removesuffix(" (oracle)") for name in names] == HOSTILE

    widths = browser.execute_script("return [...document.images].map(image => image.naturalWidth)")
    assert len(widths) == len(list((hostile / "figures").glob("*.pdf")))
    assert min(widths) > 300
    link = browser.find_element(By.CSS_SELECTOR, "a[download='served_by.csv']").get_attribute("href")
    assert base64.b64decode(link.partition(",")[2]) == (hostile / "figures/served_by.csv").read_bytes()
    for link in browser.find_elements(By.CSS_SELECTOR, "nav a"):
        assert browser.find_element(By.CSS_SELECTOR, link.get_dom_attribute("href") + " h2").text.startswith(link.text)

    for width in (500, 1400):
        browser.set_window_size(width, 900)
        assert browser.execute_script("return document.documentElement.scrollWidth <= window.innerWidth")
