"""Scoring prepared frames many streams at a time. It gives the live step's answers several times faster."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from ..config import ModelConfig
from ..datasets.records import IGNORE, frames_of, to_tensors
from ..model.network import Network
from ..runtime.step import State, predict
from ..tracking.segments import SegmentDecoder
from ..types import Frame
from . import metrics
from .scorecard import Scorecard
from .summary import action_scores

LANES, CHUNK = 8, 24
LABEL_EVERY = 23
NO_POINTS = np.empty((0, 3), np.float32)


class StreamOutputs(NamedTuple):
    """What the network said of one stream."""

    scores: np.ndarray  # (frames, actions)
    onsets: np.ndarray  # (frames,)
    moving_shares: np.ndarray  # (frames,) of the sampled points; NaN where the point head did not run
    point_counts: np.ndarray  # the stream's share of its batch's confusion matrix; a scalar without point classes


@torch.inference_mode()
def run_streams(network: Network, streams: Sequence[np.ndarray], all_motion: bool = False) -> Iterator[StreamOutputs]:
    """Each stream's outputs, from a fresh state. The point head runs on few frames, unless `all_motion` is needed."""
    device = network.device
    head_every = 1 if all_motion else LABEL_EVERY
    headed = slice(0, None, head_every)
    for first in range(0, len(streams), LANES):
        lanes = streams[first : first + LANES]
        longest, state = max(map(len, lanes)), State.initial(network, len(lanes))
        scores, onsets, moving_shares, counts = [], [], [], []
        for start in range(0, longest, CHUNK):
            steps = np.arange(start, min(start + CHUNK, longest))
            records = np.stack([lane[np.minimum(steps, len(lane) - 1)] for lane in lanes])
            records["label"][steps >= np.array([[len(lane)] for lane in lanes])] = 0  # Ended lanes only idle along.
            prediction, state = predict(network, frames_of(to_tensors(records, device)), state, headed)
            scores.append(prediction.action.softmax(-1).cpu().numpy())
            onsets.append(prediction.onset.sigmoid().cpu().numpy())
            moving = np.full(records.size, np.nan)
            moving[headed] = (prediction.points.moving > 0).float().mean(1).cpu().numpy()
            moving_shares.append(moving.reshape(records.shape))
            if classes := prediction.points.point_class.shape[-1]:
                found = prediction.points.point_class[:: LABEL_EVERY // head_every].argmax(-1).cpu().numpy().ravel() + 1
                true = records["label"].reshape(records.size, -1)[::LABEL_EVERY].ravel()
                counts.append(metrics.confusion(found, true, classes + 1))
        share = np.sum(counts, 0) / len(lanes)
        per_frame = [np.concatenate(chunks, 1) for chunks in (scores, onsets, moving_shares)]
        for index, lane in enumerate(lanes):
            lane_scores, lane_onsets, lane_moving = (values[index, : len(lane)] for values in per_frame)
            yield StreamOutputs(lane_scores, lane_onsets, lane_moving, share)


def score_streams(description: ModelConfig, network: Network, streams: Sequence[np.ndarray]) -> dict[str, float]:
    """As `fourd evaluate` scores, except that mIoU covers the sampled points of some frames."""
    outputs = list(run_streams(network, streams, all_motion=description.decoder.idle_after is not None))
    found = {}
    if description.action_classes:
        found = action_scores([_scorecard(description, *pair) for pair in zip(streams, outputs, strict=True)])
    counts = np.sum([output.point_counts for output in outputs], 0)
    if counts.ndim:
        found["miou"] = float(np.nanmean(metrics.class_ious(counts[1:, 1:])))
    return found


def video_accuracy(network: Network, videos: Iterator[np.ndarray], frames: int) -> dict[str, float]:
    """The papers' protocol: sum the scores of every window of `frames`, and leave out the videos shorter than that."""
    right, windows = [], 0
    for video in videos:
        if clips := [video[start : start + frames] for start in range(len(video) - frames + 1)]:
            total = np.sum([output.scores[-1] for output in run_streams(network, clips)], 0)
            right.append(int(total.argmax()) == video["action"][0])
            windows += len(clips)
    if not right:
        raise ValueError(f"no video has {frames} frames")
    return {
        "video_accuracy": 100 * float(np.mean(right)),
        "videos": len(right),
        "frames": windows * frames,
        "clip_frames": frames,
    }


def end_to_end(clips: Sequence[np.ndarray], rate_hz: float) -> np.ndarray:
    """One stream, in which each clip begins a new event."""
    stream = np.concatenate(clips)
    stream["onset"][np.cumsum([0, *map(len, clips[:-1])])] = True
    stream["time"] = np.arange(len(stream)) / rate_hz
    return stream


def _scorecard(description: ModelConfig, stream: np.ndarray, outputs: StreamOutputs) -> Scorecard:
    """The actions and segments that the live step makes of these outputs, beside the truth."""
    classes = description.action_classes
    decoder = SegmentDecoder(classes, description.decoder, description.rate_hz)
    card = Scorecard("", description, pictured=False)
    for index, record in enumerate(stream):
        stamp_ns = round(record["time"] * 1e9)
        scores = decoder.unless_still(outputs.scores[index], outputs.moving_shares[index], stamp_ns)
        card.add_segments(decoder.push(scores, outputs.onsets[index], stamp_ns))
        true = None if record["action"] == IGNORE else classes[record["action"]]
        card.add_action(Frame(NO_POINTS, stamp_ns, action=true, onset=bool(record["onset"])), classes[scores.argmax()])
    card.add_segments(decoder.flush())
    return card
