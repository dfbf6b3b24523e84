"""What the advice asks of anything that acts on it: the webhook, or the CoolingUnits."""

from typing import Protocol

from coldaisle_models.advice.actuation import Actuation
from coldaisle_models.advice.messages import Message


class Controller(Protocol):
    def send(self, message: Message) -> None:
        """Returns at once. The newest message for a zone wins."""

    def serves(self, zone: str) -> bool:
        """Whether it acts on that zone's advice."""

    def actuation(self, zone: str) -> Actuation | None:
        """What the zone's cooling was really set to, if that is known."""

    async def close(self) -> None:
        """Finish what was sent, within about ten seconds. The operator is stopping."""
