"""A real browser. Its tests skip where there is none, unless CYTEPOOL_NEEDS_BROWSER is set."""

import json
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.support.ui import Select, WebDriverWait

import cytepool as cp

OPTIONS = [
    "--headless=new",
    "--no-sandbox",  # which a container does not allow
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


class Page:
    def __init__(self, browser):
        self.browser = browser

    def open(self, path, width=1280):
        metrics = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.browser.get(path.as_uri())
        done = "return document.body.dataset.ready || !document.getElementById('failure').hidden"
        WebDriverWait(self.browser, 60, 0.02).until(lambda browser: browser.execute_script(done))

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def click(self, selector):
        element = self.find(selector)
        self.browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        element.click()

    def choose(self, selector, text):
        Select(self.find(selector)).select_by_visible_text(text)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.browser.execute_script(script, selector)

    def column(self, head):
        return self.texts(f"#table td:nth-child({self.texts('#table th').index(head) + 1})")

    def complaints(self):
        """Anything in the console, and any request for more than the file itself."""
        events = (
            json.loads(own["message"])["message"] for own in self.browser.get_log("performance")
        )
        asked = [
            e["params"]["request"]["url"]
            for e in events
            if e["method"] == "Network.requestWillBeSent"
        ]
        elsewhere = [url for url in asked if not url.startswith(("file:", "data:", "chrome"))]
        return self.browser.get_log("browser") + elsewhere


@pytest.fixture(scope="session")
def browser():
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        stop = pytest.fail if os.environ.get("CYTEPOOL_NEEDS_BROWSER") else pytest.skip
        stop("chromium and chromedriver are not installed")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    for option in OPTIONS:
        options.add_argument(option)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


@pytest.fixture
def page(browser):
    own = Page(browser)
    yield own
    assert own.complaints() == []


@pytest.fixture(scope="session")
def scores(study):
    return cp.gsva(study.cube, study.gene_sets, min_size=5)


@pytest.fixture(scope="session")
def design(study):
    return cp.Design(study.cube, "~ donor + condition")


@pytest.fixture(scope="session")
def result(scores, design):
    return cp.limma(scores, design)


@pytest.fixture(scope="session")
def report(result, scores, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    cp.write_report(result, path, scores=scores)
    return path
