"""The `fourd_perception` lifecycle node."""

import contextlib
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from std_srvs.srv import Trigger

from ..devices import tune_for_streaming
from .intake import RELIABILITIES, MatchingSubscription, NewestWorker
from .parameters import NodeParameters, read_parameters
from .pipeline import Counters, Pipeline

SUCCESS, FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE


class PerceptionNode(LifecycleNode):
    """Configuring loads and warms up the model. Activating subscribes."""

    def __init__(self) -> None:
        super().__init__("fourd_perception")
        tune_for_streaming()
        self._settings = read_parameters(self, NodeParameters)
        self._counters = Counters()
        self._pipeline: Pipeline | None = None
        self._input: MatchingSubscription | None = None
        self._activity = contextlib.ExitStack()
        self._fault = ""
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._steady = Clock(clock_type=ClockType.STEADY_TIME)  # These timers must run while simulated time stands.
        self.create_timer(1.0, self._publish_diagnostics, clock=self._steady)
        self.create_service(Trigger, "~/reset", self._reset)
        self.add_on_set_parameters_callback(self._guard_parameters)

    def start(self) -> bool:
        return not self._settings.autostart or (
            self.trigger_configure() == SUCCESS and self.trigger_activate() == SUCCESS
        )

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            self._settings = read_parameters(self, NodeParameters)
            if self._settings.reliability not in RELIABILITIES:
                raise ValueError(f"reliability must be one of {', '.join(RELIABILITIES)}")
            if not self._settings.input_timeout > 0:
                raise ValueError("input_timeout must be above 0")
            self._pipeline, self._fault = Pipeline(self, self._settings, self._counters), ""
        except Exception as error:  # rclpy would swallow it without a word.
            self._fault = f"Cannot configure: {error}"
            self.get_logger().error(self._fault)
            return FAILURE
        return SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        pipeline = self._pipeline
        assert pipeline
        self._activity.callback(pipeline.end_stream)
        worker = NewestWorker(pipeline.process)
        self._activity.callback(worker.close)
        self._input = source = MatchingSubscription(
            self, "points", self._settings.reliability, lambda cloud: pipeline.health.note_arrival(worker.offer(cloud))
        )
        self._activity.callback(source.close)
        for watch in (source.match_publishers, pipeline.end_stream_if_silent):
            self._activity.callback(self.destroy_timer, self.create_timer(0.2, watch, clock=self._steady))
        self.get_logger().info(f"Running {self._settings.model} on {pipeline.perceiver.device}, reading {source.topic}")
        return super().on_activate(state)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._activity.close()
        self._input = None
        return super().on_deactivate(state)

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._release()
        return SUCCESS

    on_shutdown = on_error = on_cleanup

    def destroy_node(self) -> None:
        self._release()
        super().destroy_node()

    def _release(self) -> None:
        self._activity.close()
        if self._pipeline:
            self._pipeline.outputs.close()
        self._pipeline = self._input = None

    def _reset(self, request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        if self._pipeline:
            self._pipeline.end_stream()
        response.success = self._pipeline is not None
        response.message = "The scene memory is cleared" if self._pipeline else "The node is not configured"
        return response

    def _guard_parameters(self, parameters: list[Any]) -> SetParametersResult:
        if self._pipeline and any(hasattr(self._settings, parameter.name) for parameter in parameters):
            return SetParametersResult(
                successful=False, reason="It is read on configuring: deactivate and clean up first"
            )
        return SetParametersResult(successful=True)

    def _publish_diagnostics(self) -> None:
        name = self.get_fully_qualified_name()
        if self._pipeline and self._input:
            perceiver = self._pipeline.perceiver
            details = {
                "model": perceiver.description.name,
                "device": perceiver.device,
                "stream_id": perceiver.stream_id,
            }
            status = self._pipeline.health.status(name, self._input.topic, details)
        else:
            level = DiagnosticStatus.ERROR if self._fault else DiagnosticStatus.WARN
            status = DiagnosticStatus(level=level, name=name, message=self._fault or "Not active")
        report = DiagnosticArray(status=[status])
        report.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(report)
