"""Words that the kernel's findings share with the code that shows them. It needs no NumPy."""


def scaling_text(scale: float, *, is_standardized: bool) -> str:
    """Returns the words to follow `the inputs`.

    Examples:
        >>> scaling_text(0.25, is_standardized=True), scaling_text(1, is_standardized=False)
        ('standardized and divided by 4', 'as given')
    """
    if scale == 1:
        return "standardized" if is_standardized else "as given"
    change = f"multiplied by {scale:g}" if scale > 1 else f"divided by {1 / scale:g}"
    return f"standardized and {change}" if is_standardized else change
