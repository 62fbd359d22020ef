"""QassayError, the one exception that users see, with its protocol code and its place."""


class QassayError(Exception):
    """A refusal or failure, with a message that says what to change.

    Attributes:
        code: The protocol's error code, such as `invalid_observable`.
        message: What went wrong, in full sentences.
        line: The line of the user's script at fault, from 1, if known.
        column: The offset in the observable's text at fault, from 0, if known.
        path: The field of a conjecture at fault, such as `test_family.layers[0]`.
    """

    def __init__(
        self,
        code: str,
        message: str,
        line: int | None = None,
        column: int | None = None,
        path: str | None = None,
    ) -> None:
        super().__init__(code, message, line, column, path)
        self.code = code
        self.message = message
        self.line = line
        self.column = column
        self.path = path

    def __str__(self) -> str:
        return self.message
