"""The back end of a model that tracks: instances, tracks, and each track's action."""

import math
from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from ..frontend.crops import MIN_POINTS, crop
from ..frontend.front_end import Observation
from ..frontend.samplers import sampler_for
from ..model.network import Network
from ..model.object_head import Votes
from ..ops.cloud import spread_rows
from ..ops.rigid import inverse, transformed
from ..tracking.actions import ActionStream, surely_idle
from ..tracking.instances import find_objects
from ..tracking.tracker import Hypothesis, Tracker
from ..types import Segment, Track
from .engine import StepOutput, quickest_on_cpu
from .step import State, StepInput, read_candidates

POOL = 32768  # of a cloud's points, among which each track's own are found: about as many as a training image has
ACTION_LASTS_S = 0.7  # for which a hidden person is taken to go on as they were


class TrackedFrame(NamedTuple):
    """The tracks after one frame, and the segments that it finished."""

    tracks: list[Track]
    ids: np.ndarray  # (S,) for each sampled point, its track's id or 0
    segments: list[Segment]


class _Actor:
    """What is carried from frame to frame for one track's action."""

    def __init__(self, network: Network, track_id: int, time: float) -> None:
        self.state, self.last_seen = State.initial(network, 1), time
        self.actions = ActionStream(network.config, track_id)


class TrackBackEnd:
    """Follows one stream at a time. It runs on the host, as the number of tracks varies."""

    def __init__(self, network: Network) -> None:
        assert network.config.tracks
        self._settings, self._network = network.config.tracks, network.track_network
        if self._network:
            self._sampler, self.run_network = sampler_for(self._network.settings), quickest_on_cpu(self._network)
        self._tracker, self._actors = Tracker(self._settings), dict[int, _Actor]()

    @torch.inference_mode()
    def update(self, seen: Observation, output: StepOutput, stamp_ns: int) -> TrackedFrame:
        """Take the scene network's answers for the next frame."""
        answers, points = output.answers, seen.candidates.points.take(output.sampled.numpy(), 0)[:, :3]
        assert answers.membership is not None
        assert answers.votes is not None
        votes, velocity = Votes.unpack(answers.votes), answers.velocity.numpy() * (not seen.sensor.lost)
        detections = find_objects(points, answers.membership.numpy(), votes, velocity, self._settings)
        hypotheses = self._tracker.update(detections, points, seen.pose, seen.time)
        ids = np.zeros(len(points), np.int32)
        for hypothesis in hypotheses:
            if hypothesis.visible:
                ids[hypothesis.detection.rows] = hypothesis.id
        segments = self._name_actions(self._network, hypotheses, ids, seen, output, stamp_ns) if self._network else []
        return TrackedFrame([self._report(hypothesis, seen) for hypothesis in hypotheses], ids, segments)

    def flush(self) -> list[Segment]:
        """End the stream, and return its remaining segments."""
        segments = [segment for actor in self._actors.values() for segment in actor.actions.flush()]
        self._tracker, self._actors = Tracker(self._settings), {}
        return segments

    def _name_actions(
        self, network: Network, hypotheses: list[Hypothesis], ids: np.ndarray, seen: Observation, output: StepOutput,
        stamp_ns: int,
    ) -> list[Segment]:  # fmt: skip
        ended = self._actors.keys() - {hypothesis.id for hypothesis in hypotheses}
        segments = [segment for track_id in sorted(ended) for segment in self._actors.pop(track_id).actions.flush()]
        if not hypotheses:
            return segments
        valid, classes = seen.valid, network.config.action_classes
        pool = spread_rows(len(valid.rows), POOL) if len(valid.rows) > POOL else np.arange(len(valid.rows))
        pool_ids = ids.take(output.nearest_sample.cpu().numpy().take(valid.rows.take(pool)))
        for hypothesis in hypotheses:
            if hypothesis.id not in self._actors:
                self._actors[hypothesis.id] = _Actor(network, hypothesis.id, seen.time)
            actor, rows = self._actors[hypothesis.id], pool[pool_ids == hypothesis.id]
            if len(rows) >= MIN_POINTS:
                scores, actor.last_seen = self._run(network, actor, valid.points.take(rows, 0), seen), seen.time
            elif actor.actions.scores is not None and seen.time - actor.last_seen < ACTION_LASTS_S:
                scores = np.r_[0, actor.actions.scores]
            else:
                scores = np.r_[0, surely_idle(classes)]
            segments += actor.actions.push(scores, 1.0, stamp_ns, seen.sensor.lost)
        return segments

    def _run(self, network: Network, actor: _Actor, points: np.ndarray, seen: Observation) -> np.ndarray:
        person = crop(points, seen.pose, network.settings.candidates)
        given = StepInput.on_host(person.candidates.points, person.pose, seen.time, seen.chain)
        _, inputs, state = read_candidates(network, self._sampler, given, actor.state)
        answers, network_state = self.run_network(inputs, state.network)
        actor.state = State(state.geometry, network_state)
        return answers.onset_and_actions.numpy()

    def _report(self, hypothesis: Hypothesis, seen: Observation) -> Track:
        """In the sensor's own frame."""
        to_sensor, yaw = seen.rotation.T.astype(float), hypothesis.yaw(seen.pose)
        box = np.array([[math.cos(yaw), -math.sin(yaw), 0], [math.sin(yaw), math.cos(yaw), 0], [0, 0, 1]])
        postures, actor = self._settings.postures, self._actors.get(hypothesis.id)
        velocity = to_sensor @ seen.pose[:3, :3].T @ hypothesis.filter.velocity
        return Track(
            id=hypothesis.id,
            label=hypothesis.label,
            confidence=hypothesis.confidence,
            position=to_sensor @ transformed(inverse(seen.pose), hypothesis.filter.position),
            size=hypothesis.size.astype(float),
            orientation=Rotation.from_matrix(to_sensor @ box).as_quat(),
            velocity=velocity * (not seen.sensor.lost),
            visible=hypothesis.visible,
            posture=postures[hypothesis.postures.argmax()] if postures else None,
            action=actor.actions.action if actor else None,
            action_scores=actor.actions.scores if actor else None,
        )
