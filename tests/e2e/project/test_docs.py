"""The docs' links lead somewhere, and no code block of the README or a guide goes untested."""

import ast
import re

import pytest
from checkout import ROOT
from guide_blocks import CODE, GUIDES, block, blocks_of

MANUAL = list(ROOT.glob("docs/**/*.md"))
PAGES = [ROOT / "README.md", *MANUAL, *ROOT.glob("examples/**/README.md")]

# By guide, and by words that only that block has.
NOT_RUN = {
    ("installing", "scripts/package"): (
        "It would overwrite build/dist under the tests of tests/e2e/install, which run the "
        "script with each of these options."
    ),
    ("deploying", "[Unit]"): "A unit needs systemd as the init, and a change to the machine.",
    ("deploying", "docker push"): (
        "It needs a registry and the internet. test_deployment.py builds the same Dockerfile "
        "and applies the same manifest."
    ),
    ("platforms", "--subset verified"): (
        "It downloads SWE-bench and its images, and pays a model. test_rollouts_miniswe.py "
        "runs the same program on tasks of its own."
    ),
}


def blocks_that_tests_take():
    sources = (file.read_text() for file in ROOT.glob("tests/e2e/**/*.py"))
    return {
        tuple(argument.value for argument in node.args)
        for source in sources
        if "from guide_blocks import" in source
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "block"
        if all(isinstance(argument, ast.Constant) for argument in node.args)
    }


@pytest.mark.parametrize("guide", sorted(GUIDES))
def test_each_code_block_is_run_or_has_a_reason_not_to_be(guide):
    run = {block(guide, words) for name, words in blocks_that_tests_take() if name == guide}
    excused = {block(guide, words) for name, words in NOT_RUN if name == guide}
    assert not run & excused
    assert set(blocks_of(guide)) == run | excused, "run it with block(), or add it to NOT_RUN"


def prose_of(page):
    return CODE.sub("", page.read_text())


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", prose_of(page)):
        yield (page.parent / path if path else page).resolve(), anchor


def test_every_link_leads_somewhere():
    links = [(page, *link) for page in PAGES for link in links_of(page)]
    assert len(links) > len(PAGES)
    broken = [
        f"{page.relative_to(ROOT)}: {target}#{anchor}"
        for page, target, anchor in links
        if not target.exists() or (anchor and anchor not in anchors_of(target))
    ]
    assert broken == []


def test_the_index_leads_to_every_page():
    index = ROOT / "docs/README.md"
    assert set(MANUAL) - {target for target, _ in links_of(index)} == {index}
