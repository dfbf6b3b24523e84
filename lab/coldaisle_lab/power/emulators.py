"""sushy-tools' Redfish emulator and pyghmi's BMCs, on loopback: `python emulators.py FOLDER`.

They hold no state. A machine's is in FOLDER/NAME.json, which the lab writes, and the commands
that it gets are added to FOLDER/NAME.commands, each after its time by the monotonic clock.
"""

import json
import socket
import sys
import threading
import time
from pathlib import Path
from typing import Any
from uuid import UUID

import bcrypt
import flask
from pyghmi.ipmi.bmc import Bmc
from sushy_tools.emulator.main import app
from sushy_tools.emulator.resources.systems import fakedriver
from werkzeug.serving import make_server

_LOOPBACK = "127.0.0.1"
_FOLDER = Path(sys.argv[-1])


def _state(name: str) -> dict[str, Any]:
    return json.loads((_FOLDER / f"{name}.json").read_bytes())


def _command(name: str, command: str) -> None:
    with (_FOLDER / f"{name}.commands").open("a") as file:
        print(time.monotonic(), command, file=file)


class _Systems(fakedriver.FakeDriver):  # type: ignore[misc]
    """A system's identity in its URL is its node's name."""

    def _get(self, identity: str) -> dict[str, Any]:
        return super()._get(identity) | _state(identity)

    def set_power_state(self, identity: str, state: str) -> None:
        _command(identity, state)


def _misbehave() -> flask.Response | None:
    if not (name := (flask.request.view_args or {}).get("identity")):
        return None
    if not (_FOLDER / f"{name}.json").exists():
        return flask.Response(status=404)
    state = _state(name)
    if state["is_down"]:
        flask.request.environ["werkzeug.socket"].shutdown(socket.SHUT_RDWR)
        return flask.Response(status=503)
    is_command = flask.request.method == "POST"
    time.sleep(state["command_delay_seconds" if is_command else "delay_seconds"])
    return flask.Response(status=400) if is_command and state["refuses"] else None


class _Ipmi(Bmc):  # type: ignore[misc]
    def __init__(self, name: str, port: int, accounts: dict[str, str]) -> None:
        super().__init__(accounts, port=port, address=_LOOPBACK)
        self._name = name

    def handle_raw_request(self, request: Any, session: Any) -> None:
        if not _state(self._name)["is_down"]:
            super().handle_raw_request(request, session)

    def get_system_guid(self) -> UUID:
        return UUID(_state(self._name)["uuid"])

    def get_power_state(self) -> str:
        return _state(self._name)["power_state"].lower()

    def control_chassis(self, request: Any, session: Any) -> None:
        if _state(self._name)["refuses"]:
            session.send_ipmi_response(code=0xD4)
        else:
            super().control_chassis(request, session)

    def power_on(self) -> None:
        _command(self._name, "On")

    def power_shutdown(self) -> None:
        _command(self._name, "GracefulShutdown")

    def power_off(self) -> None:
        _command(self._name, "ForceOff")


def main() -> None:
    settings = json.loads((_FOLDER / "settings").read_bytes())
    user, password = settings["username"], settings["password"]
    for name, port in settings["ipmi_ports"].items():
        _Ipmi(name, port, {user: password})
    if settings["ipmi_ports"]:
        threading.Thread(target=Bmc.listen, daemon=True).start()

    accounts = _FOLDER / "htpasswd"
    accounts.write_bytes(f"{user}:".encode() + bcrypt.hashpw(password.encode(), bcrypt.gensalt(4)))
    fakedriver.FakeDriver = _Systems
    systems = [{"uuid": name, "name": name, "nics": []} for name in settings["redfish"]]
    app.configure(
        extra_config={
            "SUSHY_EMULATOR_FAKE_DRIVER": True,
            "SUSHY_EMULATOR_FAKE_SYSTEMS": systems,
            "SUSHY_EMULATOR_AUTH_FILE": str(accounts),
            "SUSHY_EMULATOR_STATE_DIR": str(_FOLDER / "sushy"),
            "SUSHY_EMULATOR_FEATURE_SET": "minimum",
        }
    )
    app.before_request(_misbehave)
    tls = (settings["certificate"],) * 2 if settings["certificate"] else None
    make_server(_LOOPBACK, settings["port"], app, threaded=True, ssl_context=tls).serve_forever()


if __name__ == "__main__":
    main()
