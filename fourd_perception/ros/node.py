"""The `fourd_perception` lifecycle node."""

import contextlib
import functools
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from std_srvs.srv import Trigger

from ..devices import tune_for_streaming
from ..io.pointcloud import stamp_ns
from .diagnostics import RECENT_S, diagnosis
from .inputs import Subscriptions, check_packages
from .outputs import create_output
from .parameter_values import converted
from .parameters import PERCEPTION_NODE, NodeParameters, declare_parameters, parameter_types, read_parameters
from .pipeline import Counters, Pipeline
from .worker import NewestWorker

SUCCESS, FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE


class PerceptionNode(LifecycleNode):
    """Configuring loads and warms up the model. Activating subscribes."""

    def __init__(self) -> None:
        super().__init__(PERCEPTION_NODE)
        tune_for_streaming()
        declare_parameters(self, NodeParameters)
        self._settings = NodeParameters()
        self._counters = Counters()
        self._segments = create_output(self, "action_segments")
        self._pipeline: Pipeline | None = None
        self._input: Subscriptions | None = None
        self._worker: NewestWorker | None = None
        self._activity = contextlib.ExitStack()  # undoes, in reverse, all that activating did
        self._fault, self._active_since = "", 0.0
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._steady = Clock(clock_type=ClockType.STEADY_TIME)  # These timers must run while simulated time stands.
        self.create_timer(1.0, self._publish_diagnostics, clock=self._steady)
        self.create_service(Trigger, "~/reset", self._reset)
        self.add_on_set_parameters_callback(self._guard_parameters)
        for service in self.services:
            if service.srv_type is ChangeState:
                service.callback = functools.partial(self._change_state, service.callback)

    def start(self) -> bool:
        """Configure and activate, if `autostart` is set. Returns whether all went well."""
        try:
            autostart = converted("autostart", bool, self.get_parameter("autostart").value)
        except ValueError as error:
            self._fail(f"Cannot start: {error}")
            return False
        return not autostart or (self.trigger_configure() == SUCCESS and self.trigger_activate() == SUCCESS)

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        """Read the parameters, load the model and create the publishers."""
        try:
            self._settings = read_parameters(self, NodeParameters)
            check_packages(self._settings)
            self._pipeline = Pipeline(self, self._settings, self._counters, self._segments)
            self._fault = ""
        except Exception as error:  # rclpy would catch it and log nothing.
            return self._fail(f"Cannot configure: {error}")
        return SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        """Start the worker's thread and subscribe."""
        pipeline = self._pipeline
        assert pipeline
        self._worker = worker = NewestWorker(
            lambda group, at: pipeline.process(lambda: inputs.merge(group, at), at), pipeline.report_failure
        )
        self._activity.callback(pipeline.end_stream, "the node was stopped")
        self._activity.callback(worker.close)

        def offer(group: list[Any]) -> None:
            pipeline.health.note_arrival(stamp_ns(next(filter(None, group))), worker.offer(group))

        try:
            self._input = inputs = Subscriptions(self, self._settings, pipeline.merger, offer)
        except Exception as error:
            self._activity.close()
            return self._fail(f"Cannot activate: {error}")
        self._activity.callback(inputs.close)
        for watch in (inputs.match_publishers, pipeline.end_stream_if_silent):
            self._activity.callback(self.destroy_timer, self.create_timer(0.2, watch, clock=self._steady))
        self._active_since, topics = time.monotonic(), ", ".join(inputs.synchroniser.topics)
        self.get_logger().info(f"Running {self._settings.model} on {pipeline.perceiver.device}, reading {topics}")
        return super().on_activate(state)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        """Unsubscribe, stop the worker and end the stream."""
        self._activity.close()
        self._input = None
        return super().on_deactivate(state)

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        """Release the model and the publishers. Shutting down and errors do the same."""
        self._release()
        return SUCCESS

    on_shutdown = on_error = on_cleanup

    def destroy_node(self) -> None:
        """End the stream first, so that its last segment is still published."""
        self._release()
        super().destroy_node()

    def _change_state(
        self, change: Callable[..., ChangeState.Response], request: ChangeState.Request, response: ChangeState.Response
    ) -> ChangeState.Response:
        """rclpy raises for a transition that the state does not allow, which would end the process."""
        try:
            return change(request, response)
        except RuntimeError as error:
            self.get_logger().warning(f"Refused the lifecycle transition {request.transition.id}: {error}")
            response.success = False
            return response

    def _fail(self, fault: str) -> TransitionCallbackReturn:
        self._fault = fault
        self.get_logger().error(fault)
        return FAILURE

    def _release(self) -> None:
        self._activity.close()
        if self._pipeline:
            self._pipeline.outputs.close()
        self._pipeline = self._input = self._worker = None

    def _reset(self, request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        if self._pipeline:
            self._pipeline.end_stream("~/reset was called")
        response.success = self._pipeline is not None
        response.message = "The scene memory is cleared" if self._pipeline else "The node is not configured"
        return response

    def _guard_parameters(self, parameters: list[Any]) -> SetParametersResult:
        types = parameter_types(NodeParameters)
        ours = [parameter for parameter in parameters if parameter.name in types]
        if self._pipeline and ours:
            return SetParametersResult(
                successful=False, reason="It is read on configuring: deactivate and clean up first"
            )
        try:
            for parameter in ours:
                if parameter.value is not None:  # None unsets it.
                    converted(parameter.name, types[parameter.name], parameter.value)
        except ValueError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def _publish_diagnostics(self) -> None:
        if not (self._pipeline and self._input):
            level = DiagnosticStatus.ERROR if self._fault else DiagnosticStatus.WARN
            self._diagnostics.publish(diagnosis(self, level, self._fault or "Not active", {}))
            return
        perceiver, health, sensor = self._pipeline.perceiver, self._pipeline.health, self._input.sensors[0]
        notes = [*self._input.notes, perceiver.device_note] if perceiver.gpu_broken else self._input.notes
        level, message = health.verdict(sensor.explain_silence, notes)
        if self._worker and not self._worker.alive:
            level, message = DiagnosticStatus.ERROR, "The worker thread has died; deactivate and activate the node"
            self.get_logger().error(message, throttle_duration_sec=30)
        details = {"model": perceiver.description.name, "device": perceiver.device, "axes": perceiver.axes}
        details |= {"device_note": perceiver.device_note}
        details |= {"up": np.round(perceiver.mount.up, 3).tolist(), "up_from": perceiver.mount.source}
        details |= {"stream_id": perceiver.stream_id, "last_reset": perceiver.last_break}
        self._diagnostics.publish(diagnosis(self, level, message, health.figures() | details, sensor.topic))
        if level == DiagnosticStatus.WARN and time.monotonic() > self._active_since + RECENT_S:
            self.get_logger().warning(message, throttle_duration_sec=30)
