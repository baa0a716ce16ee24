"""What holds for every page. What a page's code does is tested in a file named after the page."""

import re
from pathlib import Path

import pytest

from tests.manual.pages import PAGES, ROOT, code_of, prose_of


def has_own_tests(page):
    return Path(__file__).with_name(f"test_{page.stem.lower().replace('-', '_')}.py").exists()


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [p for p in PAGES if code_of(p) and not has_own_tests(p)], ids=lambda page: page.name
)
def test_the_code_runs(page, run, control_plane):
    code = code_of(page)
    if "examples.volcano" in code:
        control_plane.install_crds(ROOT / "examples/volcano/manifests/crds.yaml")
    run(code)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchor in anchors_of(target)), link


def test_the_readme_lists_every_page_but_those_of_the_examples():
    indexes = prose_of("README.md") + prose_of("docs/examples.md")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"{page.name})" not in indexes] == []
