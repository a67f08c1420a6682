"""The node's latency and start-up, beside those of a node that only echoes."""

import time
from collections.abc import Callable, Iterator

import numpy as np

from ...perceiver import Perceiver
from ...ros.isolation import isolate
from ...ros.process import perception_node, ros_session
from ..inputs import Input, inputs_for
from ..measures import Options, Row, peak_mb, spread, there_and_back
from ..step import time_steps
from .client import Client, running
from .echo import echo_node

FEWEST_CLOUDS, MOST_CLOUDS = 9, 300
FIRST_INDEX = 30  # so that the timed clouds are stamped after those with which the client connects


def node_rows(model: str, options: Options) -> Iterator[Row]:
    """For each input, the node's latency, and how much of that is neither the step nor the transport."""
    isolate()
    perceiver = Perceiver.load(model, options.device)
    with ros_session():
        client = Client()
        for source in inputs_for(perceiver.description, options):
            clouds = source.clouds()
            row: Row = {"model": model, "input": source.name, "points": len(clouds[0])}
            row |= _latency(client, source, clouds, options, perception_node, model=model, device=options.device)
            row["echo ms"] = _latency(client, source, clouds, options, echo_node)["median ms"]
            row["step ms"] = time_steps(perceiver, source, clouds, options)["median ms"]
            yield row | {"beyond both ms": row["median ms"] - row["echo ms"] - row["step ms"]}


def _latency(
    client: Client, source: Input, clouds: list, options: Options, entry: Callable[[], int], **parameters: str
) -> Row:
    client.until(lambda: not client.publisher.get_subscription_count())
    budget_ms = 300 if options.quick else 2000
    start, times = time.perf_counter(), list[float]()
    with running(entry, **parameters) as process:
        client.connect(clouds[0][:: len(clouds[0]) // 2000 + 1])
        started = time.perf_counter() - start
        client.pause(0.3)
        while len(times) < FEWEST_CLOUDS or (sum(times) < budget_ms and len(times) < MOST_CLOUDS):
            index = len(times)
            times.append(client.ask(there_and_back(clouds, index), source.stamp_ns(FIRST_INDEX + index)) or np.inf)
        return spread(times[1:]) | {"node MB": peak_mb(process.pid), "first result s": started}
