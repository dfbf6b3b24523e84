"""Prometheus' query API. Every call blocks, and gives a whole answer or an error."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
from prometheus_api_client import PrometheusApiClientException, PrometheusConnect

from coldaisle_models.support.errors import InputError
from coldaisle_models.support.schema import moment
from coldaisle_operator.sources.queries.credentials import Credentials, read_credentials
from coldaisle_operator.sources.queries.source import Source

Json = dict[str, Any]
Labels = dict[str, str]

_CONNECT_TIMEOUT_SECONDS = 10
_INSTANT_TIMEOUT_SECONDS = 10
_WIDE_TIMEOUT_SECONDS = 25
_RANGE_TIMEOUT_SECONDS = 120
_LONGEST_GET_CHARACTERS = 2000
"""Before escaping. Proxies refuse long URLs, and some refuse every POST."""
_PARAMETERS = {
    # Thanos and VictoriaMetrics otherwise answer with whatever part of the data they can reach.
    "partial_response": "false",
    "deny_partial_response": "1",
    # Thanos may otherwise answer from samples five minutes apart, too few for a rate.
    "max_source_resolution": "0s",
}
_PARTIAL = re.compile(rb'"isPartial"\s*:\s*true')
_TLS_REASON = re.compile(r"\[(?:SSL|X509)[^\]]*\] ([^(]+)")


class PrometheusError(InputError):
    """There is no answer, or none that can be trusted."""


class UnreachableError(PrometheusError):
    """No other query would fare better."""


class Prometheus:
    def __init__(self, source: Source) -> None:
        read_credentials(source)  # A mistake in them shows at the start.
        self._source = source
        parts = urlsplit(source.url)
        self.url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl().rstrip("/")
        """Without any username and password."""

    def instant(self, query: str, *, is_wide: bool = False) -> list[Json]:
        """The result of an instant query.

        A wide query reads a series for each CPU or container of the cluster.
        """
        with self._client(_WIDE_TIMEOUT_SECONDS if is_wide else _INSTANT_TIMEOUT_SECONDS) as client:
            result = client.custom_query(query, _PARAMETERS)
            if not all(isinstance(series, dict) and "value" in series for series in result):
                raise PrometheusError("the query does not give an instant vector of numbers")
            return result

    def range(self, query: str, steps: range) -> list[Json]:
        with self._client(_RANGE_TIMEOUT_SECONDS) as client:
            bounds = moment(steps[0]), moment(steps[-1])
            return list(client.custom_query_range(query, *bounds, str(steps.step), _PARAMETERS))

    def series(self, selector: str, start: int, end: int) -> list[Labels]:
        """The labels of the selector's series. This is cheap however long the range."""
        with self._client(_RANGE_TIMEOUT_SECONDS) as client:
            parameters = {**_PARAMETERS, "match[]": selector}
            return list(client.get_series(moment(start), moment(end), parameters))

    @contextmanager
    def _client(self, timeout_seconds: int) -> Iterator[PrometheusConnect]:
        """A new one for each request, so that rotated credentials take effect."""
        try:
            credentials = read_credentials(self._source)
        except InputError as error:
            raise UnreachableError(str(error)) from None
        try:
            with _Session(credentials) as session:
                timeout = _CONNECT_TIMEOUT_SECONDS, timeout_seconds
                yield PrometheusConnect(self.url, session=session, retry=0, timeout=timeout)
        except (PrometheusApiClientException, KeyError, TypeError, ValueError):
            raise UnreachableError(f"what answers at {self.url} is not Prometheus' API") from None
        except requests.exceptions.SSLError as error:
            reason = match[1].strip() if (match := _TLS_REASON.search(str(error))) else "SSLError"
            raise UnreachableError(f"TLS with {self.url} failed: {reason}") from None
        except requests.RequestException as error:
            # The library's own message repeats the whole request.
            raise UnreachableError(f"{self.url} did not answer: {type(error).__name__}") from None
        except OSError as error:
            raise UnreachableError(f"cannot use a certificate file: {error}") from None


class _Session(requests.Session):
    def __init__(self, credentials: Credentials) -> None:
        super().__init__()
        self._credentials = credentials
        self.verify = credentials.ca_file or True
        self.cert = credentials.client_files
        # As `auth`, they also keep the library from looking in ~/.netrc.
        self.auth = self._sign

    def request(self, method: Any, url: Any, *args: Any, **options: Any) -> requests.Response:
        """Follows no redirect: the headers and the certificate are for this host alone."""
        if len(str(options["params"])) > _LONGEST_GET_CHARACTERS:
            method, options["data"] = "POST", options.pop("params")
        options["allow_redirects"] = False
        response = super().request(method, url, *args, **options)
        self._refuse_trouble(response)
        return response

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers.update(self._credentials.headers)
        return request

    def _refuse_trouble(self, response: requests.Response) -> None:
        """The client drops warnings and `isPartial`, which is how a partial answer shows."""
        status = response.status_code
        if response.is_redirect:
            to = urlsplit(urljoin(response.url, response.headers["Location"]))
            raise UnreachableError(
                f"Prometheus redirects to {to.scheme}://{to.hostname}, which is not followed: "
                "give the final URL, or the credentials that its proxy wants"
            )
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise UnreachableError(f"Prometheus answered {status}: check the credentials")
        if not response.ok:
            raise PrometheusError(f"Prometheus answered {status}: {self._excerpt(response.text)}")
        if _PARTIAL.search(response.content):
            raise PrometheusError("VictoriaMetrics gave a partial answer: a storage node is down")
        if b'"warnings"' in response.content:
            for warning in response.json().get("warnings") or ():
                # Some releases put their advice on style among the warnings.
                if not warning.startswith("PromQL info"):
                    raise PrometheusError(f"Prometheus warned: {self._excerpt(warning)}")

    def _excerpt(self, text: str) -> str:
        shown = self._credentials.redact(text)[:300]
        return "".join(each if each.isprintable() else " " for each in shown).strip()
