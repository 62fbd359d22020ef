"""The manual's links, commands, settings and lint codes agree with the tree."""

import os
import re
import shlex
from importlib import import_module
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from qassay_lint.catalog import RULES
from qassay_server.settings import ServerSettings
from reference.commands import commands
from support.manual.pages import ROOT, Page, manual
from support.manual.shell import commands_in

PAGES = manual()
COMMANDS = commands()
_RULE_HEADS = re.findall(r"(?m)^(\w[\w -]*):(?!=)", (ROOT / "Makefile").read_text())
TARGETS = set(" ".join(_RULE_HEADS).split())
_VARIABLE = r"\bQASSAY_[A-Z][A-Z_]*[A-Z]\b"


def source(*folders):
    paths = (path for folder in folders for path in (ROOT / folder).rglob("*.py"))
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)


def local_links(page):
    """Yields each relative link, with the path and the anchor that it names."""
    for link in page.links():
        if not (parts := urlsplit(link)).scheme:
            path = page.path.parent / unquote(parts.path) if parts.path else page.path
            yield link, Path(os.path.normpath(path)), unquote(parts.fragment)


def broken_links(page):
    known = {other.path: other for other in PAGES}
    return [
        link
        for link, path, name in local_links(page)
        if not (path.exists() and path.is_relative_to(page.root))
        or (name and path.suffix == ".md" and name not in known.get(path, Page(path)).anchors())
    ]


def faults_in(line, *, is_whole):
    """Yields what the real parsers and the Makefile do not know. Prose may give only a part."""
    lexer = shlex.shlex(line.replace("\\\n", " "), posix=True, punctuation_chars=";&|()")
    lexer.whitespace_split = True
    words = []
    for word in [*lexer, ";"]:
        if word.strip(";&|()"):
            if words or not re.match(r"\w+=", word):
                words.append(word if words else word.removeprefix(".venv/bin/"))
            continue
        match words:
            case ["make", *rest]:
                yield from (f"make {name}" for name in rest if _is_unknown_target(name))
            case ["qassay" | "qsolve" as program, name, *rest] if not name.startswith("-"):
                if command := COMMANDS.get(f"{program} {name}"):
                    yield from _unknown_flags(command, rest)
                elif is_whole or (not rest and name.islower()):
                    yield f"{program} {name}"
            case ["qassay" | "qsolve" as program, *rest]:
                yield from _unknown_flags(COMMANDS[program], rest)
        words = []


def _is_unknown_target(word):
    return word[0].islower() and word not in TARGETS


def _unknown_flags(command, words):
    options = {flag: found for found in command.parameters for flag in found.flags}
    words = iter(words)
    for word in words:
        flag, equals, value = word.partition("=")
        if option := options.get(flag):
            value = value if equals or not option.metavar else next(words, "")
            if option.choices and value.islower() and value not in option.choices:
                yield f"{command.name} {flag} {value}"
        elif flag.startswith("-") and flag not in ("-h", "--help", "-"):
            yield f"{command.name} {flag}"


def unknown_usage(page):
    for block in page.blocks():
        if block.is_shell and "skip" in block.notes:
            for command, _ in commands_in(block.text, prompted=block.language == "console"):
                yield from faults_in(command, is_whole=True)
    for span in page.code_spans():
        if span.startswith(("qassay ", "qsolve ", "make ")):
            yield from faults_in(span, is_whole=False)


def test_links_images_and_anchors_lead_somewhere():
    assert not {page.name: broken for page in PAGES if (broken := broken_links(page))}


def test_commands_that_are_not_run_exist():
    assert not {page.name: unknown for page in PAGES if (unknown := list(unknown_usage(page)))}


def test_a_page_with_wrong_facts_is_caught(tmp_path):
    (tmp_path / "page.md").write_text(
        '# A `b`: c\n[ok](#a-b-c) [no](#d) [no](gone.md) ![no](a.png) <img src="b.png">\n'
        "`qassay lint --fix`, `qassay analyse`, `qassay analyze --out` and `make test`.\n\n"
        "<!-- test: skip, a control -->\n```sh\nmake deploy A=b\n"
        "A=1 qassay analyze a.py -o '-Z0' \\\n  --method guess --fast && qsolve go x  # --x\n```\n"
    )
    page = Page(tmp_path / "page.md", tmp_path)
    assert broken_links(page) == ["#d", "gone.md", "a.png", "b.png"]
    assert list(unknown_usage(page)) == [
        *("make deploy", "qassay analyze --method guess", "qassay analyze --fast", "qsolve go"),
        *("qassay lint --fix", "qassay analyse"),
    ]


def test_the_readme_lists_every_page():
    listed = {path for _, path, _ in local_links(Page(ROOT / "README.md"))}
    pages = (page for page in PAGES if page.name.startswith("docs/"))
    assert not [page.name for page in pages if page.path not in listed]


@pytest.fixture(scope="module")
def settings():
    """Every QASSAY_ variable that the code reads."""
    found = set(re.findall(_VARIABLE, source("cli", "gateway", "libs", "services")))
    for path in [*ROOT.glob("gateway/*/settings.py"), *ROOT.glob("services/*/*/settings.py")]:
        import_module(f"{path.parent.name}.settings")
    for kind in ServerSettings.__subclasses__():
        fields = kind.model_fields.items()
        found |= {f"QASSAY_{name.upper()}" for name, field in fields if not field.validation_alias}
    return found


def test_every_setting_is_documented(settings):
    named = {name for page in PAGES for name in re.findall(_VARIABLE, page.text)}
    named |= {f"QASSAY_{span}" for page in PAGES for span in page.code_spans()}
    assert not sorted(settings - named)


def test_every_documented_setting_exists(settings):
    """A table whose first heading starts with "Setting" may leave out the prefix."""
    text = "\n".join(page.text for page in PAGES)
    named = set(re.findall(_VARIABLE, text))
    for table in re.findall(r"(?m)^\| Setting.*\n(?:\|.*\n)+", text):
        first_cells = " ".join(re.findall(r"(?m)^\|([^|]*)", table))
        bare = re.findall(r"`(?!QASSAY_|NUCLEI_|QSOLVE_)([A-Z][A-Z_]+)`", first_cells)
        named |= {f"QASSAY_{name}" for name in bare}
    assert not sorted(named - settings)


def test_the_lint_codes_in_tables_are_those_of_the_code():
    real = {*RULES, *re.findall(r'"([EW]\d{3})"', source("libs/qsolve"))}
    text = "\n".join(page.text for page in PAGES)
    code = r"\b(?:TRN|E|W)\d{3}\b"
    assert set(re.findall(rf"(?m)^(?:\||#+) `?({code})", text)) == real
    assert not set(re.findall(code, text)) - real
