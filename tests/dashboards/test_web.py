import shutil
import socket
import threading

import pytest
import uvicorn
from playwright.sync_api import sync_playwright
from starlette.applications import Starlette
from starlette.routing import Mount

from toolshake.dashboards.page import render_page
from toolshake.dashboards.summary import summarize
from toolshake.dashboards.web import create_app


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def url(database):
    app = Starlette(routes=[Mount("/_toolshake", create_app(database))])
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/_toolshake/"
        server.should_exit = True
        thread.join()


@pytest.fixture
def page(browser, url):
    with browser.new_page() as opened:
        yield opened


def test_the_page_shows_the_records_and_loads_nothing_else(filled, page, url):
    complaints, requests = [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    response = page.goto(url)
    assert "default-src 'none'" in response.headers["content-security-policy"]
    assert page.locator(".tiles dd").all_inner_texts() == ["2", "4", "6", "7", "2", "3"]
    assert "stand-in" in page.get_by_role("note").inner_text()
    assert "a WebSocket" in page.inner_text("#gaps")
    assert "<img src=x>" in page.inner_text("#latest")
    assert page.locator("img").count() == 0
    assert (complaints, requests) == ([], [url])


def test_intervals_are_drawn_against_zero(filled, page, url):
    page.goto(url)

    def ends(perturber):
        row = page.locator("#flips tr", has_text=perturber)
        zero, line = (row.locator(part).bounding_box() for part in (".zero", ".interval"))
        return line["x"] > zero["x"], line["x"] + line["width"] > zero["x"]

    assert (ends("typos"), ends("casing")) == ((True, True), (False, True))


def test_it_follows_the_colour_scheme_and_fits_a_phone(filled, page, url):
    page.set_viewport_size({"width": 380, "height": 700})
    page.goto(url)
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light
    assert page.evaluate("document.documentElement.scrollWidth") == 380


def test_the_json_link_leads_to_the_report(filled, page, url):
    page.goto(url)
    with page.expect_response(f"{url}api/report") as arrived:
        page.get_by_role("link", name="JSON").click()
    assert arrived.value.json() == summarize(filled).to_json()


def test_the_empty_page_gives_the_base_url(page, url):
    page.goto(url)
    assert url.replace("_toolshake/", "v1") in page.inner_text("main")


def test_a_failing_database_is_named(database, page, url):
    with database.write() as connection:
        connection.exec_driver_sql("DROP TABLE tallies")
    response = page.goto(url)
    assert response.status == 503
    assert "no such table" in response.json()["error"]["message"]


def test_a_saved_page_is_styled_and_has_no_links(filled, page):
    page.set_content(render_page(summarize(filled)))
    assert page.evaluate("getComputedStyle(document.querySelector('main')).display") == "grid"
    assert page.locator("a").count() == 0
