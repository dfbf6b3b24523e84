"""Metal3's BareMetalHost. Its operator enforces `spec.online`, and would undo a direct command."""

from http import HTTPStatus

from coldaisle_cluster.api.client import Api, ApiError, Json
from coldaisle_cluster.node_power.bmc.interface import (
    Bmc,
    BmcError,
    BmcReport,
    Fault,
    check_identity,
    parse_uuid,
)
from coldaisle_cluster.resources.node_power import BareMetalHost

_UNMANAGED = ("baremetalhost.metal3.io/paused", "baremetalhost.metal3.io/detached")


def host_path(namespace: str, name: str = "") -> str:
    return f"/apis/metal3.io/v1alpha1/namespaces/{namespace}/baremetalhosts/{name}".rstrip("/")


class Metal3Bmc(Bmc):
    grace_seconds = 150.0
    """Metal3 cuts the power after 180 s, unless the host is wanted online again by then."""

    def __init__(self, api: Api, host: BareMetalHost) -> None:
        self._api, self._path = api, host_path(host.namespace, host.name)

    async def read(self, node: Json | None) -> BmcReport:
        try:
            host = await self._api.get(self._path)
        except ApiError as error:
            raise _explained(error) from None
        if node is not None:
            check_host(host, node)
        status = host.get("status") or {}
        if "poweredOn" not in status:
            raise BmcError(Fault.UNREACHABLE, "Metal3 has not read the host's power yet.")
        return BmcReport(status["poweredOn"], _objection(host))

    async def power_on(self) -> None:
        await self._set_online(True)

    async def shut_down(self) -> None:
        await self._set_online(False)

    async def _set_online(self, online: bool) -> None:
        try:
            await self._api.patch(self._path, {"spec": {"online": online}})
        except ApiError as error:
            raise _explained(error) from None


def check_host(host: Json, node: Json) -> None:
    """Raise unless the host is the Node. A host has no field for its system UUID, so the best
    evidence that there is decides: the provider ID, a UUID in the BMC's address, what inspection
    found, and last the name."""
    metadata, name = host["metadata"], node["metadata"]["name"]
    provider, _, reference = ((node.get("spec") or {}).get("providerID") or "").partition("://")
    address = ((host.get("spec") or {}).get("bmc") or {}).get("address") or ""
    hardware = (host.get("status") or {}).get("hardware") or {}
    found = {hardware.get("hostname"), *(each.get("ip") for each in hardware.get("nics") or ())}
    found -= {None, "", "localhost", "localhost.localdomain"}
    if provider in ("metal3", "baremetalhost"):
        parts = reference.strip("/").split("/")
        is_same = metadata["uid"] in parts or parts[:2] == [metadata["namespace"], metadata["name"]]
    elif reported := parse_uuid(address.rstrip("/").rpartition("/")[2]):
        check_identity(reported, node)
        return
    elif found:
        addresses = (node.get("status") or {}).get("addresses") or ()
        is_same = not found.isdisjoint({name, *(each.get("address") for each in addresses)})
    else:
        is_same = metadata["name"] == name
    if not is_same:
        message = f"Nothing shows that the host {metadata['name']} is the Node {name}."
        raise BmcError(Fault.WRONG_MACHINE, message)


def _objection(host: Json) -> str | None:
    status = host["status"]
    if host["spec"].get("disablePowerOff"):
        return "The host has disablePowerOff, so Metal3 would reboot it."
    if not (host["metadata"].get("annotations") or {}).keys().isdisjoint(_UNMANAGED):
        return "The host is paused or detached, so Metal3 would not switch it."
    if status.get("errorType") or (status.get("operationalStatus") or "OK") != "OK":
        return "Metal3 reports that the host is not in order."
    return None


def _explained(error: ApiError) -> BmcError:
    is_refusal = HTTPStatus.BAD_REQUEST <= error.status < HTTPStatus.INTERNAL_SERVER_ERROR
    return BmcError(Fault.REFUSED if is_refusal else Fault.UNREACHABLE, f"{error}.")
