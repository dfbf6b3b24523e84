"""Watches the NodePowers and the pods that wait, plans, and takes each node's steps."""

from coldaisle_cluster.api.client import Json
from coldaisle_cluster.api.watch import Watch
from coldaisle_cluster.process.loops import Loop
from coldaisle_cluster.resources import NodePower
from coldaisle_operator.context import TICK_SECONDS, Operator
from coldaisle_operator.node_power.controller import Controller
from coldaisle_operator.node_power.metrics import PowerMetrics


def register(operator: Operator) -> None:
    powers: dict[str, NodePower] = {}

    def put(item: Json) -> None:
        powers[item["metadata"]["name"]] = NodePower.model_validate(item)

    def drop(name: str) -> None:
        powers.pop(name, None)

    # Not Kopf's watch, which the operator cannot start without: Helm installs no new CRD on an
    # upgrade, and a cluster that switches nothing must not need this one.
    watch = Watch(NodePower.path(), put, drop)
    operator.follow(watch, is_needed=False)
    controller = Controller(operator, watch, powers, PowerMetrics(operator.metrics))
    operator.pod_watch.tell_first(controller.unbound.put, controller.unbound.drop)
    operator.metrics.on_scrape(controller.show_nodes)
    operator.repeat(Loop("power", controller.step, TICK_SECONDS))
    # Apart from the plans, so that whatever keeps them from being made starts no node late.
    operator.repeat(Loop("switch", controller.dispatch, TICK_SECONDS / 2))
    operator.repeat(Loop("upgrade", controller.hold_upgrades, 3 * TICK_SECONDS))
    operator.on_cleanup("power", controller.close)
