"""Where the webhook goes, from a mounted Secret. No message shows its URL or its token."""

import re
import ssl
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path

from yarl import URL

from coldaisle_models.support.errors import InputError


@dataclass(frozen=True, repr=False)
class Endpoint:
    url: URL
    token: str
    tls: ssl.SSLContext


def read_endpoint(folder: Path) -> Endpoint:
    """The folder has `url`, `token` and, for a private authority, `ca.crt`."""
    url, token = _url(folder / "url"), _line(folder / "token")
    authority = folder / "ca.crt"
    try:
        tls = ssl.create_default_context(cafile=authority if authority.exists() else None)
    except OSError:
        raise InputError(f"{authority}: this is not a readable PEM certificate") from None
    return Endpoint(url, token, tls)


def _url(file: Path) -> URL:
    text = _line(file)
    try:
        url = URL(text)
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host or url.user or url.password:
        raise InputError(f"{file}: write https://HOST/PATH, without a user or password")
    if url.scheme == "http" and not _is_loopback(url.host):
        raise InputError(f"{file}: plain http would expose the token; use https, or loopback")
    return url


def _line(file: Path) -> str:
    try:
        line = file.read_bytes().strip()
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    if not re.fullmatch(rb"[!-~]+", line):
        raise InputError(f"{file}: this must be one line of ASCII, without spaces")
    return line.decode()


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
