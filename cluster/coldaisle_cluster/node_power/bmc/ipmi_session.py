"""One IPMI session as a program, which reads a request and writes a reply, both in JSON.

The password comes on standard input, where other processes cannot see it. To start quickly, this
imports nothing of Coldaisle's.
"""

import json
import os
import re
import sys
from contextlib import suppress
from typing import Any

_BAD_LOGIN = re.compile(r"(?i)password|unauthorized|privilege|role|name")
_NO_ANSWER = (0xC3, 0xFFFF)
"""The completion codes of the BMC's own timeout, and of pyghmi's."""


def converse(login: dict[str, Any], commands: list[tuple[int, int, list[int]]]) -> dict[str, Any]:
    from pyghmi.exceptions import IpmiException
    from pyghmi.ipmi.command import Command

    try:
        connection = Command(**login)
    except IpmiException as error:
        return {"fault": "BadCredentials" if _BAD_LOGIN.search(str(error)) else "BMCUnreachable"}
    try:
        data = []
        for function, command, arguments in commands:
            # Not set_power, which may turn to a vendor's web interface.
            reply = connection.raw_command(function, command, data=arguments)
            if "error" in reply:
                is_silence = reply.get("code", _NO_ANSWER[0]) in _NO_ANSWER
                return {"fault": "BMCUnreachable" if is_silence else "BMCRefused"}
            data.append(list(reply["data"]))
        return {"data": data}
    finally:
        # A BMC has room for only a few sessions.
        with suppress(Exception):
            connection.ipmi_session.logout()


if __name__ == "__main__":
    print(json.dumps(converse(**json.load(sys.stdin))), flush=True)
    os._exit(0)  # pyghmi's thread can keep the interpreter from ending.
