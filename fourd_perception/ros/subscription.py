"""A subscription that matches its publishers, and can say why nothing comes."""

import importlib
from collections.abc import Callable, Sequence
from typing import Any

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from ..io.bag.reader import CAMERA_INFO, CLOUD, COMPRESSED_IMAGE, IMAGE

RANGING = (CLOUD, IMAGE, COMPRESSED_IMAGE)
RELIABLE, BEST_EFFORT = ReliabilityPolicy.RELIABLE, ReliabilityPolicy.BEST_EFFORT


def message_class(kind: str) -> Any:
    """rclpy's class for a type, given as package/msg/Type."""
    module, _, name = kind.replace("/", ".").rpartition(".")
    return getattr(importlib.import_module(module), name)


class MatchingSubscription:
    """Subscribes with the type, among `kinds`, and the QoS that the topic's publishers have.

    No fixed QoS would do: a reliable subscriber gets nothing from a best-effort driver, and a best-effort one loses
    large clouds.
    """

    def __init__(
        self,
        node: Node,
        topic: str,
        kinds: Sequence[str],
        callback: Callable[[Any], None],
        reliability: str = "auto",
        **options: Any,
    ) -> None:
        self._node, self._kinds, self._callback, self._depth = node, kinds, callback, options.pop("depth", 5)
        self._reliability, self._options = {"reliable": RELIABLE, "best_effort": BEST_EFFORT}.get(reliability), options
        self._name, self.topic = topic, node.resolve_topic_name(topic)
        self._subscription, self._choice, self.kind = None, tuple[Any, ...](), kinds[0]
        self.match_publishers()

    def match_publishers(self) -> None:
        """Subscribe again if the publishers' type or QoS has changed."""
        offers = [info for info in self._publishers() if info.topic_type in self._kinds]
        if self._subscription and not offers:
            return
        self.kind = offers[0].topic_type if offers else self.kind
        lossy = any(info.qos_profile.reliability == BEST_EFFORT for info in offers)
        durabilities = {info.qos_profile.durability for info in offers}
        latched = self.kind == CAMERA_INFO and durabilities == {DurabilityPolicy.TRANSIENT_LOCAL}
        choice = self.kind, self._reliability or (BEST_EFFORT if lossy else RELIABLE), latched
        if choice != self._choice:
            self.close()
            durability = DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE
            profile, self._choice = QoSProfile(depth=self._depth, reliability=choice[1], durability=durability), choice
            self._subscription = self._node.create_subscription(
                message_class(self.kind), self._name, lambda message: self._callback(message), profile, **self._options
            )

    def explain_silence(self) -> str:
        """Why nothing comes, and which cloud topics there are, as a sentence for `/diagnostics`."""
        offers = self._publishers()
        usable = [info for info in offers if info.topic_type in self._kinds]
        if not offers:
            cause = "it has no publisher"
        elif not usable:
            cause = f"its type is {offers[0].topic_type}, which is the wrong type"
        elif self._reliability == RELIABLE and all(info.qos_profile.reliability == BEST_EFFORT for info in usable):
            cause = "incompatible QoS, as its publisher is best effort; set reliability to auto"
        else:
            cause = f"its publisher, {usable[0].node_name}, is silent"
        clouds = [
            name
            for name, kinds in self._node.get_topic_names_and_types()
            if CLOUD in kinds
            and self._node.count_publishers(name)
            and not name.startswith(self._node.get_fully_qualified_name() + "/")
        ]
        return f"No clouds on {self.topic}: {cause}. Cloud topics: {', '.join(clouds) or 'none'}"

    def close(self) -> None:
        """Unsubscribe."""
        if self._subscription:
            self._node.destroy_subscription(self._subscription)

    def _publishers(self) -> list[Any]:
        return self._node.get_publishers_info_by_topic(self.topic)
