"""The plugin's commands, from an inventory to a node that is stopped and started again."""

import json
import math
import time
from uuid import uuid4

from coldaisle.plugin.doctor.collect.cluster import take_snapshot
from coldaisle.plugin.doctor.diagnosis import diagnose
from coldaisle.plugin.doctor.shell import Shell
from coldaisle_cluster.api.client import connect
from coldaisle_cluster.resources import NodePower
from coldaisle_lab.cluster.chart import NAMESPACE
from coldaisle_lab.power.machine import Machine
from coldaisle_models.hall.readings import Reading
from tests.cli.plugin.doctor.support import Doctor, by_reason
from tests.e2e.node_power.site import SWITCHING, open_site
from tests.e2e.plugin_support import plugin


async def said(lab, *arguments):
    done = await plugin(lab, *arguments)
    return " ".join(done.stdout.split()), done.returncode


async def test_from_an_inventory_to_a_pod_that_waits_for_a_boot(lab, tmp_path):
    machines = [
        Machine("well", "redfish", boot_seconds=math.inf),
        Machine("swapped", "ipmi", bmc_uuid=uuid4()),
        Machine("locked", "redfish"),
        Machine("hosted", "bareMetalHost"),
    ]
    async with open_site(lab, machines) as site:
        specs = {name: site.machines.node_power(name)["spec"] for name in site.machines}
        await lab.create(site.machines.secret("old", password="outdated"))
        (file := tmp_path / "inventory.csv").write_text(
            "node,power_url,secret_name\n"
            f"well,{specs['well']['redfish']['url']},\n"
            f"swapped,ipmi://127.0.0.1:{specs['swapped']['ipmi']['port']},\n"
            f"locked,{specs['locked']['redfish']['url']},old\n"
            "hosted,metal3://{namespace}/{name},\n".format(**specs["hosted"]["bareMetalHost"])
        )
        importing = "topology", "import", file, "--secret-name", "bmc"
        shown, _ = await said(lab, *importing, "--dry-run")
        assert shown.count("NodePower created") == 4
        assert await lab.api.items(NodePower.path()) == []
        assert await said(lab, *importing) == (shown, 0)
        assert (await lab.api.get(NodePower.path("swapped")))["spec"] == specs["swapped"]

        found = await Doctor(lab).findings()
        assert [each.partition(":")[0] for each in found["WrongMachine"].objects] == ["swapped"]
        assert [each.partition(":")[0] for each in found["BadCredentials"].objects] == ["locked"]
        assert found.keys().isdisjoint({"BMCNotChecked", "BMCUnreachable", "BMCRefused"})
        assert not any(each.commands for each in machines)
        # So far the operator's account is a user who may list NodePowers, but not get Secrets.
        async with connect(await lab.kubeconfig_of("operator")) as api:
            found = by_reason(diagnose(await take_snapshot(api, Shell(), [NAMESPACE])))
        assert "locked: you may not get the Secret old." in found["BMCNotChecked"].objects
        assert found.keys().isdisjoint({"BadCredentials", "BMCRefused"})

        await lab.configure(SWITCHING)
        await site.add_zones(["well"])
        await lab.start_operator()
        await site.until_stopped("well")
        # No air goes through it, so its sensor reads the warmth of its case.
        await lab.write_telemetry({"well": Reading(time.time(), inlet_celsius=33, power_watts=9)})
        text, _ = await said(lab, "map", "--zone", "well")
        assert "Stopped (ShutDown): well Saved: 0.0 kWh so far" in text
        assert "33" not in text
        text, code = await said(lab, "explain", "node/well")
        assert ("Power: Stopped since" in text, code) == (True, 0)
        text, code = await said(lab, "doctor", "--uninstall", "-n", NAMESPACE)
        assert ("power start --all" in text, code) == (True, 3)

        await site.want("well")
        await site.until("well", "Starting")
        text, code = await said(lab, "explain", "for-well")
        assert ("It waits for a boot. well would have room." in text, code) == (True, 0)

        exported = (await plugin(lab, "topology", "export")).stdout
        assert site.machines.password not in exported
        file.write_text(exported)
        assert await said(lab, *importing[:3]) == ("", 0)
        file.write_text("node,power_url\nlocked,\nswapped,metal3://metal3/swapped\n")
        await said(lab, *importing[:3])
        listed = json.loads((await plugin(lab, "topology", "export", "-o", "json")).stdout)
        assert listed["nodePowers"].keys() == {"well", "swapped", "hosted"}
        assert listed["nodePowers"]["swapped"]["bareMetalHost"]["name"] == "swapped"
