import re
from xml.etree import ElementTree

from tests.client.evaluation.scripted_answers import ALL_METHODS
from tests.support.browser import launch_chromium


def test_report_links_to_transcript_of_every_run(run_methods, output_directory):
    run_methods(ALL_METHODS, "--steps", 2)
    links = re.findall(r'href="(methods[^"]+)"', (output_directory / "report.html").read_text("utf-8"))
    assert len(set(links)) == 42
    assert all("I worked it out." in (output_directory / link).read_text("utf-8") for link in links)


def test_pages_escape_markup(markup_results_directory):
    pages = [path.read_text("utf-8") for path in markup_results_directory.rglob("*.html")]
    assert len(pages) == 5
    assert all("<img" not in page and "&lt;img" in page for page in pages)


def test_svg_plot_is_well_formed_despite_markup(run_eval, markup_results_directory, tmp_path):
    run_eval(markup_results_directory, "--svg", tmp_path / "plot.svg")
    text_elements = ElementTree.parse(tmp_path / "plot.svg").iterfind(".//{*}text")
    assert {"single", "paper"} < {element.text for element in text_elements}


def test_report_is_legible_on_a_phone_without_horizontal_scrolling(run_methods, output_directory):
    run_methods(ALL_METHODS, "--steps", 2, "--limit", 2)
    with launch_chromium() as browser:
        page = browser.new_page(viewport={"width": 375, "height": 700})
        page.goto((output_directory / "report.html").as_uri())
        assert {"Accuracy", "Tokens", "Calls", "Time"} < set(
            page.locator(".accuracy th:visible").all_inner_texts()
        )
        overflows = page.locator("html, .card:has(.accuracy, .differences, .questions):visible").evaluate_all(
            "nodes => nodes.map(node => node.scrollWidth - node.clientWidth)"
        )
        assert overflows == [0, 0, 0, 0]
        text_heights = page.locator("svg:visible text").evaluate_all(
            "nodes => nodes.map(node => node.getBoundingClientRect().height)"
        )
        assert min(text_heights) >= 9
