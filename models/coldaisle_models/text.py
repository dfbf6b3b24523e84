"""Text for people to read."""


def printable(text: str) -> str:
    """Escape what a terminal would obey instead of showing."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def counted(count: float, noun: str) -> str:
    return f"{round(count, 3):,g} {noun}{'' if count == 1 else 's'}"
