"""How a server's power grows with its inlet, through leakage and faster fans."""

from dataclasses import dataclass

import numpy as np

from coldaisle_models.support.arrays import Floats

_FAN_SPEED_PER_KELVIN = 0.03


@dataclass(frozen=True)
class Servers:
    leakage_per_kelvin: float = 0.0
    fan_share: float = 0.0
    """The fans' share of a server's power, below the knee."""
    knee_celsius: float = 25.0
    """From this inlet on the fans speed up, and draw the cube of their speed."""

    def factor(self, inlet_celsius: Floats | float) -> Floats:
        """Power as a multiple of that at 20 °C, for a knee that is no colder."""
        speed = 1 + _FAN_SPEED_PER_KELVIN * np.maximum(inlet_celsius - self.knee_celsius, 0.0)
        return 1 + self.leakage_per_kelvin * (inlet_celsius - 20) + self.fan_share * (speed**3 - 1)


FLAT = Servers()
"""The papers' servers, whose power follows their load alone."""

SERVERS = {
    "mild": Servers(0.001, 0.02, 25.0),
    "typical": Servers(0.0015, 0.03, 23.0),
    "steep": Servers(0.002, 0.06, 20.0),
}
