"""Credentials from a Secret. No message shows a value."""

from base64 import b64decode
from collections.abc import Sequence
from http import HTTPStatus

from coldaisle_cluster.api.client import Api, ApiError


class SecretError(Exception):
    """The Secret is missing, forbidden or incomplete."""


async def read_secret(
    api: Api, namespace: str, name: str, needed: Sequence[str], optional: Sequence[str] = ()
) -> dict[str, str]:
    """Those keys' texts. Raises ApiError in an outage."""
    try:
        secret = await api.get(f"/api/v1/namespaces/{namespace}/secrets/{name}")
    except ApiError as error:
        if error.status not in (HTTPStatus.NOT_FOUND, HTTPStatus.FORBIDDEN):
            raise
        problem = "does not exist" if error.status == HTTPStatus.NOT_FOUND else "may not be read"
        raise SecretError(f"The Secret {namespace}/{name} {problem}.") from None
    data = secret.get("data") or {}
    keys = (*needed, *(key for key in optional if key in data))
    try:
        # A file that `echo` wrote ends in a newline, which no device's password does.
        return {key: b64decode(data[key]).decode().rstrip("\r\n") for key in keys}
    except (KeyError, ValueError):
        listed = " and ".join(needed)
        raise SecretError(f"The Secret {namespace}/{name} needs {listed}, as text.") from None
