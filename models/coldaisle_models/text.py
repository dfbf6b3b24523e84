"""Other people's text, made fit for a terminal."""


def printable(text: str) -> str:
    """Escape what a terminal would obey instead of showing."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
