"""What Prometheus asks for: from files, else from the environment. No message shows any of it."""

import os
import re
from base64 import b64encode
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from coldaisle_models.support.errors import InputError
from coldaisle_operator.sources.queries.source import Source

_VARIABLE = "COLDAISLE_PROMETHEUS_"
_HEADER = re.compile(r"([\w-]+):[ \t]*([!-~][ -~]*)", re.ASCII)


@dataclass(frozen=True, repr=False)
class Credentials:
    headers: Mapping[str, str]
    ca_file: str | None
    client_files: tuple[str, str] | None
    """The certificate and its key."""
    secrets: tuple[str, ...]

    def redact(self, text: str) -> str:
        """The text without any secret.

        Some proxies repeat a request's headers when they refuse it.
        """
        for secret in sorted(self.secrets, key=len, reverse=True):
            text = text.replace(secret, "[redacted]")
        return text


def read_credentials(source: Source) -> Credentials:
    if source.credentials and not source.credentials.is_dir():
        raise InputError(f"--credentials: {source.credentials} is not a folder")
    url = urlsplit(source.url)
    token = _text(source, "token").strip()
    username = _text(source, "username") or unquote(url.username or "")
    password = _text(source, "password") or unquote(url.password or "")
    if token and (username or password):
        raise InputError("Prometheus takes a token, or a username and password, but not both")
    if password and not username:
        raise InputError("the password for Prometheus needs a username")
    basic = username and b64encode(f"{username}:{password}".encode()).decode()
    secret_headers = _parse_headers(_text(source, "headers").splitlines())
    headers = _parse_headers(source.headers) | secret_headers
    proofs = [v.split()[-1] for k, v in headers.items() if k.lower().endswith("authorization")]
    secrets = tuple(filter(None, (token, password, basic, *proofs, *secret_headers.values())))
    if token or basic:
        line = f"Authorization: Bearer {token}" if token else f"Authorization: Basic {basic}"
        headers |= _parse_headers([line], "the token for Prometheus must be one line of ASCII")

    certificate, key = _path(source, "tls.crt", "CERT_FILE"), _path(source, "tls.key", "KEY_FILE")
    if bool(certificate) != bool(key):
        raise InputError("a client certificate for Prometheus needs both tls.crt and tls.key")
    client_files = (certificate, key) if certificate and key else None
    return Credentials(headers, _path(source, "ca.crt", "CA_FILE"), client_files, secrets)


def _parse_headers(
    lines: Iterable[str], problem: str = "a header for Prometheus must be NAME: VALUE, in ASCII"
) -> dict[str, str]:
    headers = {}
    for line in filter(None, map(str.strip, lines)):
        if not (match := _HEADER.fullmatch(line)):
            raise InputError(problem)
        headers[match[1]] = match[2]
    return headers


def _text(source: Source, name: str) -> str:
    if not (source.credentials and (file := source.credentials / name).exists()):
        return os.environ.get(_VARIABLE + name.upper(), "")
    try:
        return file.read_text("utf-8").rstrip("\r\n")
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{file}: this is not UTF-8 text") from None


def _path(source: Source, name: str, variable: str) -> str | None:
    if source.credentials and (file := source.credentials / name).exists():
        return str(file)
    return os.environ.get(_VARIABLE + variable) or None
