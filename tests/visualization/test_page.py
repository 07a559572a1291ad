"""The page in Chromium and Firefox, at a desktop's and a phone's width."""

from dataclasses import replace

import pytest
from PIL import Image
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

from sgg_plugin import view
from sgg_plugin.formats.lines import write_lines
from sgg_plugin.visualization import PageEntry, write_page
from tests.browsers import Tab, start_chromium, start_firefox
from tests.graphs import make_graph, riders

PHOTO = Image.new("RGB", (100, 50), "grey")  # half the size that the graphs state
MARKUP = "</script><!--<img src=x onerror=alert(1)>$script &amp; #a=b 马"


@pytest.fixture(scope="module", params=[start_chromium, start_firefox], ids=["chromium", "firefox"])
def driver(request):
    with request.param() as driver:
        yield driver


@pytest.fixture(params=[(1280, 720), (390, 664)], ids=["desktop", "phone"])
def tab(driver, request):
    """Afterwards, the page must have neither failed, fetched anything nor grown too wide."""
    tab = Tab(driver, *request.param)
    yield tab
    assert tab.run("return [...errors, ...performance.getEntriesByType('resource')]") == []
    assert tab.run("return document.documentElement.scrollWidth") <= tab.width


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """The address of each page, by name."""
    folder = tmp_path_factory.mktemp("pages")
    cat, mat = ("cat", [0, 0, 5, 5]), ("mat", [0, 4, 9, 9])
    graphs = [
        replace(riders(), predicates=["in front of", "riding", "on"]),
        make_graph([cat, mat], [(0, "on", 1, 0.4751)], "b.jpg"),
        make_graph([(MARKUP, cat[1]), mat], [(0, MARKUP, 1, 0.1)], MARKUP),
    ]
    write_page([PageEntry(graphs[0], PHOTO), *map(PageEntry, graphs[1:])], folder / "few.html")

    crowd = make_graph(
        [("motorcyclist", [4 * i, 3 * i, 4 * i + 30, 3 * i + 9]) for i in range(30)],
        [(i, "standing in front of", i + 1, 0.9) for i in range(29)],
        "crowd.jpg",
        width=200,
        height=100,
    )
    many = [
        make_graph([cat, mat], [(0, "on", 1, 0.9 if number % 2 else 0.01)], f"{number}.jpg")
        for number in range(1, 300)
    ]
    write_page([PageEntry(crowd, PHOTO), *map(PageEntry, many)], folder / "many.html")

    # The truth lists the two people in the other order.
    objects = [
        ("person", [120, 20, 150, 90]),
        ("person", [12, 6, 50, 60]),
        ("horse", [7, 42, 90, 95]),
    ]
    relations = [(1, "ride", 2), (0, "behind", 2), (1, "wear", 3)]
    truth = [
        make_graph([*objects, ("hat", [20, 0, 30, 9])], relations, "b.jpg"),
        make_graph(objects, relations[:1], "a.jpg"),
    ]
    write_lines([riders(), riders(file_name="b.jpg")], folder / "graphs.jsonl")
    write_lines(truth, folder / "truth.jsonl")
    view(folder, folder / "truth.html", truth=folder / "truth.jsonl")
    return {path.stem: path.as_uri() for path in folder.glob("*.html")}


def field(tab, name):
    """A filter's field, which a phone has to unfold first."""
    if not tab.find(f"#{name}").is_displayed():
        tab.find("#toggle").click()
    return tab.find(f"#{name}")


def search(tab, name, text):
    field(tab, name).send_keys(Keys.CONTROL, "a")
    tab.press(text or Keys.BACKSPACE)


def on_photo(tab, selector, within="#cards article:first-child"):
    """The [x1, y1, x2, y2] at which shapes are drawn, in the 200 x 100 pixels of the graph."""
    [photo] = tab.bounds(f"{within} figure")
    scale = 200 / photo["width"]
    boxes = tab.each(
        f"{within} {selector}",
        "(({x, y, width, height}) => [x, y, x + width, y + height])(node.getBBox())",
    )
    return [[round(value * scale) for value in box] for box in boxes]


def is_uncovered(tab, selector):
    """Whether the top and the bottom of each such element are on the screen, under nothing."""
    script = """[1, node.offsetHeight - 1].every((down) => {
        const { left, top, width } = node.getBoundingClientRect();
        return node.contains(document.elementFromPoint(left + width / 2, top + down));
    })"""
    return set(tab.each(selector, script)) == {True}


def test_search(tab, pages):
    tab.open(pages["few"])
    search(tab, "predicate", "ride")
    assert tab.texts(".triplet") == ["0.75 person 1 riding horse"]
    search(tab, "predicate", "on")
    assert tab.texts(".triplet") == ["0.50 person 1 on horse", "0.48 cat on mat"]
    search(tab, "predicate", "")
    search(tab, "subject", "Person 2")
    assert tab.texts(".triplet") == ["0.25 person 2 in front of horse"]
    search(tab, "subject", "trees")
    assert (tab.texts("h2"), tab.texts("li button")) == (["a.jpg"], ["tree"])
    search(tab, "subject", "ride")
    assert tab.find("#reason").text == "No subject is called “ride”, but a predicate is."
    assert is_uncovered(tab, "#reason")
    tab.find("#clear").click()
    assert tab.texts("#count") == ["images: 3 of 3, triplets: 5"]

    assert tab.texts("h2")[2] == MARKUP and len(tab.bounds("img")) == 1
    assert tab.texts(".triplet")[-1] == f"0.10 {MARKUP} {MARKUP} mat"

    tab.open(pages["few"] + "#score=0.48")
    assert field(tab, "score").accessible_name == "Lowest score"
    assert tab.texts("h2") == ["a.jpg", "b.jpg"]
    field(tab, "score").send_keys(Keys.RIGHT)
    assert tab.texts("h2") == ["a.jpg"]


def test_rows_light_and_pin_their_boxes_and_a_link_restores_the_view(tab, pages):
    tab.open(pages["few"])
    tab.hover("li:nth-child(3) .triplet")
    assert on_photo(tab, ".lit rect") == [[120, 20, 150, 90], [5, 40, 90, 95]]
    assert tab.texts(".labels .name") == ["subject: person 2", "object: horse"]
    ends = tab.each(".lit line", "['x1', 'x2'].map((end) => node.getAttribute(end))")
    assert ends == [["67.5%", "23.75%"]]
    tab.hover("#count")
    assert on_photo(tab, ".lit rect") == []

    search(tab, "subject", "person")
    search(tab, "predicate", "rid")
    tab.driver.back()
    tab.until(lambda: len(tab.texts(".triplet")) == 3)
    assert tab.each("#subject, #predicate", "node.value") == ["person", ""]

    tab.find(".triplet").click()
    tab.hover("#count")
    pinned = [[10, 5, 50, 60], [5, 40, 90, 95]]
    assert on_photo(tab, ".lit rect") == pinned
    tab.find(".enlarge").click()

    tab.open(tab.driver.current_url)
    assert tab.each("#subject", "node.value") == ["person"]
    assert on_photo(tab, ".lit rect", "dialog") == pinned
    small, large = tab.bounds("figure")
    assert large["width"] > 1.3 * small["width"] and is_uncovered(tab, "dialog .labels .name")
    tab.find("#close").click()
    tab.until(lambda: "enlarged" not in tab.driver.current_url)
    tab.press(Keys.ESCAPE)
    assert tab.texts("[aria-pressed=true]") == []


def test_mistakes(tab, pages):
    tab.open(pages["truth"])
    assert "Only in the predictions: 'in front of', 'on'" in tab.texts("#notes p")[1]
    Select(field(tab, "order")).select_by_value("misses")
    assert tab.texts("h2") == ["b.jpg", "a.jpg"]
    assert tab.texts("article:first-child .truth .triplet") == [
        "person 2 ride horse ✓ hit: rank 1",
        "person 1 behind horse ✗ wrong predicate: in front of",
        "person 2 wear hat ✗ object not detected: hat",
    ]
    assert tab.texts(".predicted .triplet")[0] == "0.75 person 2 ride horse ✓ hit"
    colours = tab.each("article:first-child li:first-child .name", "node.style.background")
    assert colours[:2] == colours[2:] and colours[0] != colours[1]

    Select(field(tab, "verdict")).select_by_visible_text("missed (2)")
    assert tab.texts("#count") == ["images: 1 of 2, triplets: 3, missed: 2"]
    Select(field(tab, "verdict")).select_by_value("wrong predicate")
    tab.find(".truth .triplet").send_keys(Keys.ENTER)
    assert len(tab.texts(".truth .triplet")) == 1
    assert on_photo(tab, ".lit rect") == [[120, 20, 150, 90], [7, 42, 90, 95]]


def test_a_long_page_keeps_the_place_and_the_lit_boxes_in_view(tab, pages):
    tab.open(pages["many"] + "#image=201.jpg")
    tab.settle()
    assert tab.texts("#count") == ["images: 300 of 300, triplets: 328"]
    assert len(tab.texts("h2")) < 30
    assert tab.bounds("header")[0]["height"] < tab.height / 12
    title = "h2 a[href$='=201.jpg']"
    assert is_uncovered(tab, title)
    slider = field(tab, "score")
    [before] = tab.bounds(title)
    slider.send_keys(Keys.RIGHT, Keys.RIGHT)
    tab.settle()
    assert tab.texts("#count") == ["images: 151 of 300, triplets: 179"]
    assert tab.bounds(title)[0]["top"] == pytest.approx(before["top"], abs=2)

    tab.open(pages["many"])
    tab.run("document.querySelector('li:nth-child(27) .triplet').focus(); scrollTo(0, 1500)")
    for subject in (28, 29):
        tab.press(Keys.TAB)
        tab.settle()
        assert tab.texts(".labels .name")[0] == f"subject: motorcyclist {subject}"
        assert is_uncovered(tab, "article:first-child figure, .labels .name, :focus")
    heights = tab.each("article:first-child .triplet span", "node.offsetHeight")
    assert max(heights) < 1.5 * min(heights)  # no name or predicate is broken over lines
