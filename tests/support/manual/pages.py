"""The manual's pages: their blocks, links and anchors."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

from reference.markdown import anchor
from support.paths import ROOT

_SHELLS = ("sh", "console")
# These are shown and never run. Any other language is refused, so that `bash` hides nothing.
_DATA = ("", "text", "json", "yaml", "toml", "proto", "qasm", "math", "mermaid", "python signature")
_NOTE = re.compile(r"<!--\s*test:\s*(\w*)[\s,:]*(.*?)\s*-->", re.DOTALL)
_NOTES = {
    "skip": r".+",
    "exit": r"\d+( from .+)?",
    "file": r"\w[\w.-]*(/\w[\w.-]*)*",
    "run": r".+",
    "output": r"",
}


@dataclass(frozen=True)
class Block:
    """A fenced block, or the command of a `run` note, with the notes that stand before it."""

    place: str
    language: str
    text: str
    notes: dict[str, str] = field(default_factory=dict)

    @property
    def is_shell(self) -> bool:
        return self.language in _SHELLS


@dataclass(frozen=True)
class Page:
    path: Path
    root: Path = ROOT

    @property
    def name(self) -> str:
        return str(self.path.relative_to(self.root))

    @cached_property
    def text(self) -> str:
        return self.path.read_text(encoding="utf-8")

    @cached_property
    def _tokens(self) -> list[Token]:
        return MarkdownIt("commonmark").enable("table").parse(self.text)

    def _inline(self) -> Iterator[Token]:
        return (child for token in self._tokens for child in token.children or [token])

    def blocks(self) -> Iterator[Block]:
        notes: dict[str, str] = {}
        for token in self._tokens:
            place = f"{self.name}:{token.map[0] + 1}" if token.map else self.name
            if token.type == "html_block":
                for word, rest in _NOTE.findall(token.content):
                    assert word in _NOTES and re.fullmatch(_NOTES[word], rest, re.DOTALL), (
                        f"{place}: see tests/docs/test_examples.py for how to write a note."
                    )
                    if word == "run":
                        yield Block(place, "sh", rest + "\n", notes)
                    notes = {} if word == "run" else notes | {word: rest}
            elif token.type == "fence":
                yield _checked(Block(place, token.info, token.content, notes))
                notes = {}
            else:
                assert not notes, f"{place}: a note must stand right before its block."
                assert not any(
                    child.type == "html_inline" and _NOTE.search(child.content)
                    for child in token.children or ()
                ), f"{place}: a note needs a line of its own."
        assert not notes, f"{self.name}: the last note has no block."

    def code_spans(self) -> list[str]:
        return [token.content for token in self._inline() if token.type == "code_inline"]

    def links(self) -> list[str]:
        """Returns the targets of its links and images."""
        written = (token.attrs.get(key) for token in self._inline() for key in ("href", "src"))
        return [*map(str, filter(None, written)), *self._html_values("href|src")]

    def anchors(self) -> set[str]:
        found, counts = set(self._html_values("id|name")), Counter()
        for opening, heading in zip(self._tokens, self._tokens[1:], strict=False):
            if opening.type == "heading_open":
                words = (part for part in heading.children if part.type != "html_inline")
                name = anchor("".join(part.content for part in words))
                found.add(f"{name}-{counts[name]}" if counts[name] else name)
                counts[name] += 1
        return found

    def _html_values(self, attributes: str) -> list[str]:
        html = " ".join(token.content for token in self._inline() if token.type.startswith("html"))
        return re.findall(rf'\b(?:{attributes})="([^"]*)"', html)


def _checked(block: Block) -> Block:
    assert block.language in (*_SHELLS, "python", *_DATA), (
        f"{block.place}: mark the block sh, console, python or text, not {block.language!r}."
    )
    looks_runnable = re.match(r"\$ |>>> |(qassay|qsolve|make|import) ", block.text)
    assert not (looks_runnable and block.language in ("", "text") and not block.notes), (
        f"{block.place}: mark the block sh, console or python, so that it is run."
    )
    return block


def manual() -> list[Page]:
    """Returns the README, the pages under docs/ and the examples' own."""
    patterns = ("README.md", "docs/**/*.md", "examples/**/README.md")
    paths = (path for pattern in patterns for path in sorted(ROOT.glob(pattern)))
    return [Page(path) for path in paths if ".pytest_cache" not in path.parts]
