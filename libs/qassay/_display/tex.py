"""Writes text and numbers as LaTeX that is all ASCII, and needs no package."""

import math
import re
import unicodedata

_SYMBOLS = {
    **{character: f"\\{character}" for character in "#%&_{}"},
    "$": r"\char36{}",  # `\$` needs a font that a small installation must first draw.
    # A bracket or a star that starts a row would be read as an argument of the `\\` before it.
    **{character: f"{{{character}}}" for character in "[]*-'"},
    **{"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"},
    **{"<": "$<$", ">": "$>$", "|": "$|$", '"': r"\texttt{\char34}", "`": r"\texttt{\char18}"},
    **{"−": "$-$", "–": "--", "—": "---", "…": r"\ldots{}", "·": r"$\cdot$", "×": r"$\times$"},
    **{"≤": r"$\le$", "≥": r"$\ge$", "±": r"$\pm$", "≈": r"$\approx$", "∞": r"$\infty$"},
    **{"⟨": r"$\langle$", "⟩": r"$\rangle$", "†": r"$\dagger$", "⊗": r"$\otimes$", "→": r"$\to$"},
    **{"√": r"$\surd$", "°": r"$^\circ$", "′": "$'$", "‘": "`", "’": "'", "“": "``", "”": "''"},
    **{"ß": r"\ss{}", "ø": r"\o{}", "Ø": r"\O{}", "ł": r"\l{}", "Ł": r"\L{}", "æ": r"\ae{}"},
    **{"ϕ": r"$\phi$", "φ": r"$\varphi$", "ϑ": r"$\vartheta$", "ς": r"$\varsigma$"},
    **{"λ": r"$\lambda$", "Λ": r"$\Lambda$", "ο": "$o$"},
    **{
        letter: f"$\\{unicodedata.name(letter).split()[-1].lower()}$"
        for letter in "αβγδεζηθικμνξπρστυχψω"
    },
    **{letter: f"$\\{unicodedata.name(letter).split()[-1].title()}$" for letter in "ΓΔΘΞΠΣΥΦΨΩ"},
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True)),
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)
_SCRIPTS = {"<sub>": r"\textsubscript", "<super>": r"\textsuperscript"}


def tex_text(text: str) -> str:
    r"""Returns LaTeX that prints the text. A character that it cannot print shows its code point.

    Examples:
        >>> print(tex_text("θ[0] & é₁ 量"))
        $\theta${[}0{]} \& \'{e}\textsubscript{1} {[U+91CF]}
    """
    return "".join(map(_character, unicodedata.normalize("NFC", text)))


def _character(character: str) -> str:
    if character in _SYMBOLS:
        return _SYMBOLS[character]
    if character.isascii() and character.isprintable():
        return character
    plain = unicodedata.normalize("NFKD", character)
    if len(plain) == 2 and plain[0].isascii() and plain[0].isalpha() and plain[1] in _ACCENTS:
        return f"\\{_ACCENTS[plain[1]]}{{{plain[0]}}}"
    if plain != character and not any(map(unicodedata.combining, plain)):
        script = _SCRIPTS.get(unicodedata.decomposition(character).partition(" ")[0], "")
        return f"{script}{{{''.join(map(_character, plain))}}}"
    return f"{{[U+{ord(character):04X}]}}"


def tex_number(number: float, digits: int) -> str:
    r"""Returns a number for math mode.

    Examples:
        >>> print(tex_number(1.23456e-7, 3), tex_number(12345, 3))
        1.23 \times 10^{-7} 12345
    """
    if isinstance(number, int) and number < 10**12:
        return str(number)
    if math.isinf(number):
        return r"\infty"
    return re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", f"{number + 0.0:.{digits}g}")
