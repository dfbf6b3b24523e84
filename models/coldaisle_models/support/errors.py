"""Errors whose message is written for the user."""


class InputError(Exception):
    """Something the user supplied cannot be used. The message names the place and the cause."""


class BundleError(InputError):
    """A model bundle is damaged, foreign or too large."""


class TooLittleDataError(InputError):
    """The readings are sound, but nothing can be learned from them yet."""
