"""Between NodePowers and an inventory's cells. No error quotes a cell, which may be a password."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from ipaddress import ip_interface
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from coldaisle.console import warn_about
from coldaisle_cluster.api.client import Json
from coldaisle_cluster.resources import NodePowerSpec
from coldaisle_cluster.resources.node_power import Ipmi
from coldaisle_models.files.topology import POWER_ADDRESS, POWER_TIMEOUTS, Settings
from coldaisle_models.support.errors import InputError
from coldaisle_models.support.text import quoted

COLUMNS = (*POWER_ADDRESS, *POWER_TIMEOUTS)

_HOST_AND_PORT = r"(?P<host>\[[0-9A-Fa-f:.]+\]|[-.\w]+)(:(?P<port>\d{1,5}))?"
_PASSWORD_HEADING = re.compile(r"(?i)pass(wo?r?d|phrase|wort)|(?<![a-z])(pass|pwd?)(?![a-z])")
_ONLY_SECRETS = "Coldaisle takes passwords only from Secrets"
_URL_FORMS = (
    "must be a Redfish system's URL, such as https://HOST/redfish/v1/Systems/1, "
    "ipmi://HOST[:PORT] or metal3://NAMESPACE/NAME"
)


class Templates(NamedTuple):
    """What stands in for empty cells. {node} and {bmc} in them are replaced."""

    power_url: str | None = None
    secret_name: str | None = None


def as_cells(spec: NodePowerSpec) -> dict[str, str | None]:
    """A timeout that is the default is left empty."""
    url = spec.redfish.url if spec.redfish else ""
    if ipmi := spec.ipmi:
        is_usual = ipmi.port == Ipmi.model_fields["port"].default
        url = f"ipmi://{_bracketed(ipmi.host)}" + ("" if is_usual else f":{ipmi.port}")
    elif host := spec.bare_metal_host:
        url = f"metal3://{host.namespace}/{host.name}"
    changed = spec.model_dump(by_alias=False, exclude_defaults=True)
    timeouts = {name: str(changed[name]) if name in changed else None for name in POWER_TIMEOUTS}
    return {"power_url": url, "secret_name": spec.secret_name, **timeouts}


def refuse_passwords(file: Path, headings: Iterable[str]) -> None:
    """In a row that has slipped, a password would pass for an address, and be shown or stored."""
    if heading := next(filter(_PASSWORD_HEADING.search, headings), None):
        raise InputError(f"{file}: remove the column {quoted(heading.strip())}. {_ONLY_SECRETS}.")


def wanted_specs(
    file: Path, rows: Mapping[str, Settings], stored: Mapping[str, NodePowerSpec], given: Templates
) -> dict[str, NodePowerSpec | None]:
    """By node, where the file has a say. None is for no NodePower.

    A cell comes first, then a template, and for a missing column what is stored.
    """
    wanted: dict[str, NodePowerSpec | None] = {}
    without_bmc = []
    for node, row in rows.items():
        cells = (as_cells(stored[node]) if node in stored else {}) | dict(row)
        bmc = row.get("bmc") or row.get("oob_ip")
        templates = {
            key: text for key, text in given._asdict().items() if text and not row.get(key)
        }
        if not bmc and any("{bmc}" in text for text in templates.values()):
            without_bmc.append(node)
            continue
        try:
            cells |= {key: _filled(text, node, bmc) for key, text in templates.items()}
            wanted[node] = _spec(cells) if cells.get("power_url") else None
        except InputError as error:
            raise InputError(f"{file}, node {node}: {error}") from None
    if rows and len(without_bmc) == len(rows):
        raise InputError(
            f"{file}: no node has a value for {{bmc}}, which is the column bmc or NetBox's OOB IP. "
            "Name another with --column bmc=HEADING, or for NetBox --column oob_ip=HEADING."
        )
    warn_about("no BMC address, so no NodePower is made or changed", without_bmc)
    return wanted


def _filled(template: str, node: str, bmc: str | None) -> str:
    text = template.replace("{node}", node)
    if not (bmc and "{bmc}" in text):
        return text
    with suppress(ValueError):  # NetBox adds the length of the prefix.
        bmc = _bracketed(str(ip_interface(bmc).ip))
    if not re.fullmatch(_HOST_AND_PORT, bmc):
        raise InputError("for {bmc}, its cell must be one host name or address.")
    return text.replace("{bmc}", bmc)


def _spec(cells: Settings) -> NodePowerSpec:
    url, secret = cells["power_url"] or "", cells.get("secret_name")
    if "@" in url:
        raise InputError(f"power_url has a user or a password in it. {_ONLY_SECRETS}.")
    scheme, _, rest = url.partition("://")
    scheme = scheme.lower()
    driver: Json
    if scheme == "metal3" and (found := re.fullmatch(r"(?P<namespace>[^/]+)/(?P<name>.+)", rest)):
        driver = {"bareMetalHost": found.groupdict()}
    elif scheme == "ipmi" and (found := re.fullmatch(f"{_HOST_AND_PORT}/?", rest)):
        port = {"port": int(found["port"])} if found["port"] else {}
        driver = {"ipmi": {"host": found["host"].strip("[]"), "secretName": secret, **port}}
    elif scheme in ("https", "http") and "{" not in rest:
        driver = {"redfish": {"url": f"{scheme}://{rest}", "secretName": secret}}
    else:
        raise InputError(f"power_url {_URL_FORMS}.")
    timeouts = {name: cells[name] for name in POWER_TIMEOUTS if cells.get(name)}
    try:
        return NodePowerSpec.model_validate(driver | timeouts)
    except ValidationError as error:
        raise InputError(_problem(error)) from None


def _problem(error: ValidationError) -> str:
    first = error.errors()[0]
    field = str(first["loc"][-1])
    if field == "secretName":
        return (
            "secret_name, or --secret-name, must be the name of the Secret that holds the BMC's "
            "username and password. A name takes only a to z, digits, '-' and '.'."
        )
    if len(first["loc"]) == 1:
        return f"{field} {first['msg'].removeprefix('Input ')}."
    return f"power_url {_URL_FORMS}."


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host
