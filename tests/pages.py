"""Takes the commands and the code out of the manual's pages."""

from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def _tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def commands(page):
    """The lines of its indented blocks."""
    blocks = [token.content for token in _tokens(page) if token.type == "code_block"]
    return [line for block in blocks for line in block.splitlines() if line]


def python(name):
    return [token.content for token in _tokens(ROOT / "docs" / name) if token.info == "python"]


def inline_code(page):
    return [child.content for token in _tokens(page) for child in token.children or () if child.type == "code_inline"]
