"""The page in a real browser."""

import shutil

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from sgg_plugin.visualization import PageEntry, write_page
from tests.graphs import make_graph, riders

PHOTO = Image.new("RGB", (100, 50), "grey")  # half the size that the graphs state


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    if program is None:
        pytest.skip("there is no Chromium on the PATH")
    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND"
        yield playwright.chromium.launch(executable_path=program, args=[offline])


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page of the given entries, and checks that it neither fails nor fetches anything."""
    page, problems, path = browser.new_page(), [], tmp_path / "page.html"
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: request.url == path.as_uri() or problems.append(request))

    def show(entries):
        write_page(entries, path)
        page.goto(path.as_uri())
        return page

    yield show
    page.close()
    assert not problems


def triplets(page, kind="predicted"):
    return [" ".join(text.split()) for text in page.locator(f".{kind} .triplet").all_inner_texts()]


def visible_boxes(page):
    """In the 200 x 100 pixels of the graph, from where the browser put them on the photo."""
    photo = page.locator("img").bounding_box()
    rectangles = page.locator("rect:visible").evaluate_all(
        "all => all.map(each => each.getBoundingClientRect().toJSON())"
    )
    scale = 200 / photo["width"]
    return [
        (round((each["x"] - photo["x"]) * scale), round((each["y"] - photo["y"]) * scale))
        for each in rectangles
    ]


def test_hovering_over_a_triplet_lights_up_just_its_boxes(show):
    page = show([PageEntry(riders(), PHOTO)])
    assert page.locator("img").evaluate("image => image.naturalWidth") == 100
    assert len(visible_boxes(page)) == 4
    page.locator(".triplet", has_text="in front of").hover()
    assert sorted(visible_boxes(page)) == [(5, 40), (120, 20)]
    page.locator("h1").hover()
    assert len(visible_boxes(page)) == 4


def test_filter_and_search(show):
    cat = make_graph([("cat", [0, 0, 5, 5]), ("mat", [0, 4, 9, 9])], [(0, "on", 1, 0.9)], "b.jpg")
    page = show([PageEntry(riders(), PHOTO), PageEntry(cat)])
    page.fill("#score", "0.6")
    assert triplets(page) == ["0.75 person 1 ride horse", "0.90 cat on mat"]
    page.fill("#score", "0")
    page.fill("#predicate", "on")
    assert triplets(page) == ["0.50 person 1 on horse", "0.90 cat on mat"]
    page.fill("#subject", "PERS")
    assert triplets(page) == ["0.50 person 1 on horse"]
    assert page.locator("h2").all_inner_texts() == ["a.jpg"]
    page.fill("#object", "mat")
    expect(page.locator("#count")).to_have_text("images: 0 of 2, triplets: 0")


def test_ground_truth_stands_beside_the_predictions(show):
    truth = make_graph([("man", [12, 6, 50, 60]), ("pony", [7, 42, 90, 95])], [(0, "sit on", 1)])
    page = show([PageEntry(riders(), PHOTO, truth)])
    page.fill("#score", "0.9")
    assert (triplets(page), triplets(page, "truth")) == ([], ["man sit on pony"])
    page.locator("section.truth .triplet").hover()
    assert visible_boxes(page) == [(12, 6), (7, 42)]


def test_names_stay_text(show):
    word = "</script><!--<img src=x onerror=console.log(1)>$script &amp; 马"
    graph = make_graph([(word, [0, 0, 5, 5]), ("b", [0, 0, 9, 9])], [(0, word, 1)], word)
    page = show([PageEntry(graph)])
    assert triplets(page) == [f"{word} {word} b"]
    assert page.locator("h2").inner_text() == word
    assert page.locator("img").count() == 0


def test_a_thousand_images_are_all_searched_but_built_on_demand(show):
    page = show(PageEntry(riders(file_name=f"{number}.jpg"), PHOTO) for number in range(1000))
    expect(page.locator("#count")).to_have_text("images: 1000 of 1000, triplets: 3000")
    built = page.locator("article").count()
    assert built < 50
    page.locator("footer").scroll_into_view_if_needed()
    expect(page.locator("article").nth(built)).to_be_attached()
    page.fill("#file", "999")
    assert page.locator("h2").all_inner_texts() == ["999.jpg"]


def test_a_box_without_a_label_is_an_object(tmp_path):
    write_page([PageEntry(make_graph([("", [0, 0, 9, 9])]))], tmp_path / "page.html")
    assert '"label":"object","name":"object"' in (tmp_path / "page.html").read_text("utf-8")
