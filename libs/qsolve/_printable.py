"""Keeps control characters in a user's text from driving the terminal."""


def printable(text: str) -> str:
    """Spells out control characters.

    Examples:
        >>> printable("θ\\x1b[2J")
        'θ\\\\x1b[2J'
    """
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def printable_lines(text: str) -> str:
    """Spells out control characters other than line breaks."""
    return "\n".join(map(printable, text.split("\n")))
