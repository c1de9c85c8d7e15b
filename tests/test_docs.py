"""The manual's links lead somewhere, and it agrees with the commands' own options."""

import re
from functools import cache
from pathlib import Path

import pytest
import typer
from markdown_it import MarkdownIt

from lipcmd_collect.cli.app import app

ROOT = Path(__file__).parents[1]
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [
    *MANUAL,
    ROOT / "CHANGELOG.md",
    ROOT / "manifests/README.md",
    ROOT / "recordings/README.md",
]
OPTION = re.compile(r"(?<![\w-])--[a-z][a-z-]*")


@cache
def blocks(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def spans(page, *kinds):
    return [span for block in blocks(page) for span in block.children or [] if span.type in kinds]


def anchors(page):
    """As GitHub makes them of the headings."""
    tokens = blocks(page)
    titles = [tokens[at + 1] for at, each in enumerate(tokens) if each.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.content.lower()).replace(" ", "-") for title in titles}


def links(page):
    found = [
        each.attrGet("href") or each.attrGet("src") for each in spans(page, "link_open", "image")
    ]
    return [link for link in found if "://" not in link]


def resolves(link, page):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


@cache
def commands():
    """Each command's options, by its words. Those of no words come before any command."""

    def walk(words, command):
        options = {name for each in command.params for name in each.opts + each.secondary_opts}
        yield words, {"--help", *filter(OPTION.match, options)}
        for name, child in getattr(command, "commands", {}).items():
            yield from walk((*words, name), child)

    return dict(walk((), typer.main.get_command(app)))


def calls(page):
    """The words of each call that the page shows, without the program's name."""
    fences = [block.content for block in blocks(page) if block.type == "fence"]
    inline = [span.content for span in spans(page, "code_inline")]
    for line in "\n".join(fences + inline).replace("\\\n", " ").splitlines():
        for call in re.findall(r"(?<![\w/.-])lipcmd-collect ([a-z-][^|&;#]*)", line):
            yield call.split()
    for words in map(str.split, inline):
        if words and (words[0],) in commands():
            yield words


def unknown_in(words):
    command = max((each for each in commands() if tuple(words[: len(each)]) == each), key=len)
    rest = words[len(command) :]
    if command in [(), ("participant",)] and rest and rest[0].isalpha():
        return [rest[0]]
    return [each for each in OPTION.findall(" ".join(rest)) if each not in commands()[command]]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_and_anchor_resolves(page):
    assert [link for link in links(page) if not resolves(link, page)] == []


def test_every_page_that_the_source_names_exists():
    source = "".join(path.read_text("utf-8") for path in ROOT.glob("lipcmd_collect/**/*.py"))
    named = re.findall(r"docs/[\w-]+\.md(?:#[\w-]+)?", source)
    assert named
    assert [link for link in named if not resolves(link, ROOT / "README.md")] == []


def test_the_readme_lists_every_page():
    listed = {ROOT / link.partition("#")[0] for link in links(ROOT / "README.md")}
    assert [page.name for page in MANUAL[1:] if page not in listed] == []


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_every_command_that_is_shown_exists_with_its_options(page):
    assert [(words, unknown) for words in calls(page) if (unknown := unknown_in(words))] == []


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_every_option_that_is_named_alone_exists(page):
    benchmarks = "".join(path.read_text("utf-8") for path in ROOT.glob("benchmarks/*.py"))
    other_programs = "".join(block.content for block in blocks(page) if block.type == "fence")
    known = set(OPTION.findall(benchmarks + other_programs)).union(*commands().values())
    alone = [each.content for each in spans(page, "code_inline") if each.content.startswith("--")]
    assert [option for option in OPTION.findall(" ".join(alone)) if option not in known] == []


def test_the_manual_shows_every_command_and_option():
    text = "".join(page.read_text("utf-8") for page in MANUAL)
    assert [words for words in commands() if " ".join(words) not in text] == []
    shown = set(OPTION.findall(text))
    defaults = {option.replace("--no-", "--") for option in shown}
    assert set().union(*commands().values()) - shown - defaults == set()


@pytest.mark.parametrize(
    ("call", "unknown"),
    [
        ("split --licence MIT --no-release", []),
        ("split --shots 3", ["--shots"]),
        ("publish --json", ["publish"]),
        ("participant erase p01", ["erase"]),
    ],
)
def test_a_wrong_call_would_be_noticed(call, unknown):
    assert unknown_in(call.split()) == unknown
