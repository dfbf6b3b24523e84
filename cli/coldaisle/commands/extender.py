"""`coldaisle extender`."""

import socket
from pathlib import Path
from typing import Annotated

from typer import Option

from coldaisle.arguments.options import Namespace, RenewSeconds
from coldaisle.console import log_to_stderr
from coldaisle_cluster.api.timing import DEFAULT_TIMING, Timing


def extender(
    port: Annotated[int, Option(min=1, max=65535, help="The port, on loopback.")] = 8888,
    model: Annotated[
        Path | None,
        Option(metavar="DIR", help="Use what `coldaisle train` wrote, not the ThermalModels."),
    ] = None,
    health_address: Annotated[
        str | None,
        Option(metavar="HOST:PORT", help="Also serve /healthz, /readyz and /metrics here."),
    ] = None,
    namespace: Namespace = None,
    name: Annotated[
        str | None,
        Option(envvar="POD_NAME", help="The Lease's holder.", show_default="the host's name"),
    ] = None,
    pod_uid: Annotated[
        str | None,
        Option(envvar="POD_UID", help="The UID of the pod of that name. The Lease goes with it."),
    ] = None,
    shadow: Annotated[
        bool, Option("--shadow", help="Only record where pods would have gone. Every node passes.")
    ] = False,
    scheduler_lease: Annotated[
        str | None,
        Option(metavar="NAME", help="The Lease for which the scheduler in this pod competes."),
    ] = None,
    scheduler_health_url: Annotated[
        str | None,
        Option(metavar="URL", help="That scheduler's /healthz, which must pass for a takeover."),
    ] = None,
    tls_address: Annotated[
        str | None,
        Option(metavar="HOST:PORT", help="Also answer the cluster's own scheduler here, over TLS."),
    ] = None,
    tls_dir: Annotated[
        Path | None,
        Option(metavar="DIR", help="Has tls.crt, tls.key, and the client's authority as ca.crt."),
    ] = None,
    tls_client_name: Annotated[
        str | None,
        Option(metavar="NAME", help="The common name in the client's certificate."),
    ] = None,
    renew_seconds: RenewSeconds = DEFAULT_TIMING.renew_seconds,
) -> None:
    """Answer kube-scheduler's filter, prioritize and preempt calls."""
    import asyncio

    from coldaisle_cluster.api.client import current_namespace
    from coldaisle_cluster.process.health import Address
    from coldaisle_extender.server.tls import MutualTls
    from coldaisle_extender.service import Settings, serve
    from coldaisle_models.bundle.runtime import ZoneModel
    from coldaisle_models.files.model_dir import read_model_dir
    from coldaisle_models.support.errors import InputError

    tls = None
    if tls_address and tls_dir and tls_client_name:
        tls = MutualTls(Address.parse(tls_address), tls_dir, tls_client_name)
    elif tls_address or tls_dir or tls_client_name:
        raise InputError("give --tls-address, --tls-dir and --tls-client-name together")
    settings = Settings(
        port=port,
        health_address=Address.parse(health_address) if health_address else None,
        models=[ZoneModel(bundle) for bundle in read_model_dir(model)] if model else None,
        namespace=namespace or current_namespace(),
        name=name or socket.gethostname(),
        pod_uid=pod_uid,
        shadow=shadow,
        scheduler_lease=scheduler_lease,
        scheduler_health_url=scheduler_health_url,
        tls=tls,
        timing=Timing(renew_seconds),
    )
    log_to_stderr()
    asyncio.run(serve(settings))
