"""Redfish, through sushy."""

import asyncio
import logging
import ssl
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from typing import Any, TypeVar
from urllib.parse import urlsplit

import sushy
from requests.adapters import HTTPAdapter
from sushy import exceptions
from sushy.connector import Connector
from sushy.resources.system.system import System

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.node_power.bmc.interface import (
    Bmc,
    BmcError,
    BmcReport,
    Credentials,
    Fault,
    check_identity,
    parse_uuid,
)

T = TypeVar("T")

_THREADS = ThreadPoolExecutor(64, "redfish")
"""Not the event loop's own few, which slow BMCs would take from everything else."""

# sushy logs the bodies of replies, which could repeat a password.
logging.getLogger("sushy").setLevel(logging.CRITICAL)


class RedfishBmc(Bmc):
    def __init__(self, url: str, credentials: Credentials, timeout_seconds: float) -> None:
        self._url, self._credentials, self._timeout_seconds = url, credentials, timeout_seconds

    async def read(self, node: Json | None) -> BmcReport:
        def report(system: System) -> BmcReport:
            check_identity(parse_uuid(system.uuid), node)
            if system.power_state is None:
                raise BmcError(Fault.REFUSED, "The BMC gives no power state for the system.")
            offered = sushy.ResetType.GRACEFUL_SHUTDOWN in system.get_allowed_reset_system_values()
            objection = None if offered else "The BMC offers no graceful shutdown."
            return BmcReport(system.power_state != sushy.PowerState.OFF, objection)

        return await self._call(report)

    async def power_on(self) -> None:
        await self._call(lambda system: system.reset_system(sushy.ResetType.ON))

    async def shut_down(self) -> None:
        await self._call(lambda system: system.reset_system(sushy.ResetType.GRACEFUL_SHUTDOWN))

    async def _call(self, action: Callable[[System], T]) -> T:
        work = asyncio.get_running_loop().run_in_executor(_THREADS, self._with_system, action)
        try:
            # A command takes two requests.
            return await asyncio.wait_for(work, 2 * self._timeout_seconds)
        except BmcError:
            raise
        except Exception as error:  # sushy fails in any way on a reply that it does not expect.
            raise _explained(error) from None

    def _with_system(self, action: Callable[[System], T]) -> T:
        url, credentials = urlsplit(self._url), self._credentials
        origin = f"{url.scheme}://{url.netloc}"
        # One try: the caller decides whether a command may be repeated.
        with Connector(
            origin, server_side_retries=1, default_request_timeout=self._timeout_seconds
        ) as connector:
            connector.set_http_basic_auth(
                credentials.username.encode(), credentials.password.encode()
            )
            session = connector._session
            # The password goes to this BMC alone: not to a proxy, nor where a reply points.
            session.trust_env = False
            session.adapters.clear()
            session.mount(f"{origin}/", _Adapter(_tls(credentials.authority)))
            return action(System(connector, url.path))


class _Adapter(HTTPAdapter):
    """Trusts what its context trusts, and no bundle besides."""

    def __init__(self, context: ssl.SSLContext) -> None:
        self._context = context
        super().__init__()

    def init_poolmanager(self, *args: Any, **options: Any) -> None:
        super().init_poolmanager(*args, **options, ssl_context=self._context)

    def cert_verify(self, *_: Any, **__: Any) -> None:
        pass


def _tls(authority: str | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not authority:
        context.load_default_certs()
        return context
    try:
        context.load_verify_locations(cadata=authority)
    except (ssl.SSLError, TypeError, ValueError):
        raise BmcError(Fault.UNTRUSTED, "The Secret's ca.crt is not PEM.") from None
    # It may be the BMC's own certificate.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def _explained(error: Exception) -> BmcError:
    if isinstance(error, exceptions.AccessError):
        return BmcError(Fault.BAD_CREDENTIALS, "The BMC refuses the Secret's user or password.")
    if isinstance(error, exceptions.HTTPError):
        is_refusal = error.status_code < HTTPStatus.INTERNAL_SERVER_ERROR
        fault = Fault.REFUSED if is_refusal else Fault.UNREACHABLE
        return BmcError(fault, f"The BMC answers with HTTP status {error.status_code}.")
    if "CERTIFICATE_VERIFY_FAILED" in str(error):
        message = "The BMC's certificate is not valid for its name, or not signed by ca.crt."
        return BmcError(Fault.UNTRUSTED, message)
    if isinstance(error, exceptions.ConnectionError | TimeoutError):
        return BmcError(Fault.UNREACHABLE, "The BMC does not answer, or not in time.")
    return BmcError(Fault.REFUSED, "The URL is not that of a Redfish system that can be switched.")
