"""The driver that a NodePower names, with the credentials from its Secret."""

import asyncio
import importlib

from coldaisle_cluster.api.client import Api
from coldaisle_cluster.api.secrets import SecretError, read_secret
from coldaisle_cluster.api.timing import BMC_TIMEOUT_SECONDS
from coldaisle_cluster.node_power.bmc.interface import (
    Bmc,
    BmcError,
    Credentials,
    Fault,
)
from coldaisle_cluster.node_power.bmc.ipmi import IpmiBmc
from coldaisle_cluster.node_power.bmc.metal3 import Metal3Bmc
from coldaisle_cluster.resources import NodePowerSpec


async def open_bmc(
    api: Api, namespace: str, spec: NodePowerSpec, timeout_seconds: float = BMC_TIMEOUT_SECONDS
) -> Bmc:
    """`namespace` is Coldaisle's. The Secret is read each time, so a new password needs no
    restart. Raises BmcError if it is missing or incomplete."""
    if spec.bare_metal_host:
        return Metal3Bmc(api, spec.bare_metal_host)
    if spec.ipmi:
        credentials = await _credentials(api, namespace, spec.ipmi.secret_name)
        return IpmiBmc(spec.ipmi, credentials, timeout_seconds)
    assert spec.redfish
    credentials = await _credentials(api, namespace, spec.redfish.secret_name)
    # sushy takes long enough to import to hold up the event loop.
    redfish = await asyncio.to_thread(importlib.import_module, f"{__package__}.redfish")
    return redfish.RedfishBmc(spec.redfish.url, credentials, timeout_seconds)


async def _credentials(api: Api, namespace: str, name: str) -> Credentials:
    try:
        secret = await read_secret(api, namespace, name, ("username", "password"), ("ca.crt",))
    except SecretError as error:
        raise BmcError(Fault.BAD_CREDENTIALS, str(error)) from None
    return Credentials(secret["username"], secret["password"], secret.get("ca.crt") or None)
