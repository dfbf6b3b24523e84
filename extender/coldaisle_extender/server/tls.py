"""Mutual TLS, for a kube-scheduler that calls from outside the pod."""

import logging
import ssl
from collections.abc import Sequence
from pathlib import Path

from aiohttp import web

from coldaisle_cluster.process.health import Address
from coldaisle_models.support.errors import InputError

logger = logging.getLogger(__name__)

RELOAD_SECONDS = 1.0

_FILES = ("tls.crt", "tls.key", "ca.crt")


class MutualTls:
    """Admits one client, by the authority in `ca.crt` and its certificate's common name."""

    def __init__(self, address: Address, folder: Path, client_name: str) -> None:
        self.address = address
        self._folder, self._client_name = folder, client_name
        self._stamps = self._read_stamps()
        self.context = self._current = self._load()
        """For the listening socket. It hands each new connection to the current files."""
        self.context.sni_callback = self._use_current

    async def reload(self) -> None:
        """Load the certificates again if their files have changed.

        Files that do not fit, as halfway through a rotation, leave the last good ones in use.
        """
        if (stamps := self._read_stamps()) != self._stamps:
            self._stamps = stamps
            try:
                self._current = self._load()
                logger.info("Loaded new certificates from %s", self._folder)
            except InputError as error:
                logger.warning("Keeping the last certificates: %s", error)

    def guard(self, routes: Sequence[web.RouteDef]) -> list[web.RouteDef]:
        return [self._guarded(route) for route in routes]

    def _guarded(self, route: web.RouteDef) -> web.RouteDef:
        async def handle(request: web.Request) -> web.StreamResponse:
            connection = request.get_extra_info("ssl_object")
            # An authority such as a company's or the cluster's signs for many others too.
            if connection is None or _common_names(connection) != [self._client_name]:
                raise web.HTTPForbidden(text=f"only {self._client_name} may call the extender")
            reply = await route.handler(request)
            # kube-scheduler would keep its connection, and so its old credentials, for ever.
            if connection.context is not self._current:
                reply.force_close()
            return reply

        return web.route(route.method, route.path, handle)

    def _use_current(self, connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
        connection.context = self._current

    def _read_stamps(self) -> list[tuple[int, int]]:
        try:
            stats = [(self._folder / name).stat() for name in _FILES]
        except OSError:
            return []
        return [(each.st_ino, each.st_mtime_ns) for each in stats]

    def _load(self) -> ssl.SSLContext:
        certificate, key, authority = (self._folder / name for name in _FILES)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = ssl.TLSVersion.TLSv1_3
        context.verify_mode = ssl.CERT_REQUIRED
        # A resumed session shows no certificate, and would outlive the authority that signed it.
        context.num_tickets = 0
        try:
            context.load_verify_locations(authority)
        except OSError as error:
            raise InputError(f"{authority} is no authority's certificate: {error}") from None
        try:
            # Without a password, OpenSSL would ask the terminal for an encrypted key's.
            context.load_cert_chain(certificate, key, password="")
        except OSError as error:
            raise InputError(f"{certificate} and {key} are no pair: {error}") from None
        return context


def _common_names(connection: ssl.SSLObject) -> list[str]:
    subject = (connection.getpeercert() or {}).get("subject", ())
    return [part[1] for parts in subject for part in parts if part[0] == "commonName"]
