"""Scoring prepared frames many streams at a time. It gives the live step's answers several times faster."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from ..model.decoder import SegmentDecoder
from ..model.network import Network
from ..model.settings import Description
from ..names import IDLE
from ..training.records import IGNORE, frames_of, to_tensors
from . import metrics

LANES, CHUNK = 8, 24
LABEL_EVERY = 23


@torch.inference_mode()
def run_streams(network: Network, streams: Sequence[np.ndarray]) -> Iterator[tuple[Tensor, Tensor, np.ndarray]]:
    """For each stream, from a fresh state: its action scores, its onsets, and its batch's share of point counts."""
    device = network.lags.device
    for first in range(0, len(streams), LANES):
        lanes = streams[first : first + LANES]
        longest, state = max(map(len, lanes)), network.initial_state(len(lanes))
        scores, onsets, counts = [], [], []
        for start in range(0, longest, CHUNK):
            steps = np.arange(start, min(start + CHUNK, longest))
            records = np.stack([lane[np.minimum(steps, len(lane) - 1)] for lane in lanes])
            records["label"][steps >= np.array([[len(lane)] for lane in lanes])] = 0  # Ended lanes only idle along.
            prediction, state = network(frames_of(to_tensors(records, device)), state, slice(0, None, LABEL_EVERY))
            scores.append(prediction.action.softmax(-1).cpu())
            onsets.append(prediction.onset.sigmoid().cpu())
            if classes := prediction.point_class.shape[-1]:
                true = records["label"].reshape(records.size, -1)[::LABEL_EVERY].ravel()
                counts.append(
                    metrics.confusion(prediction.point_class.argmax(-1).cpu().numpy().ravel() + 1, true, classes + 1)
                )
        share = np.sum(counts, 0) / len(lanes)
        for lane, lane_scores, lane_onsets in zip(lanes, torch.cat(scores, 1), torch.cat(onsets, 1), strict=True):
            yield lane_scores[: len(lane)], lane_onsets[: len(lane)], share


def score_streams(description: Description, network: Network, streams: Sequence[np.ndarray]) -> dict[str, float]:
    """As `fourd evaluate` scores, except that mIoU covers the sampled points of some frames."""
    classes, outputs = description.action_classes, list(run_streams(network, streams))
    found = {}
    if classes:
        now, decoded, true = [], [], []
        for stream, (scores, onsets, _) in zip(streams, outputs, strict=True):
            known = stream["action"] != IGNORE
            true.append([classes[index] for index in stream["action"][known]])
            now.append([classes[index] for index in scores.argmax(1).numpy()[known]])
            decoded.append(list(_decode(description, scores.numpy(), onsets.tolist(), stream["time"])[known]))
        found = {"accuracy": metrics.accuracy(now, true)} | metrics.segment_scores(decoded, true, IDLE)
    counts = np.sum([share for _, _, share in outputs], 0)
    if counts.ndim:
        found["miou"] = float(np.nanmean(metrics.class_ious(counts[1:, 1:])))
    return found


def video_accuracy(network: Network, videos: Iterator[np.ndarray], frames: int) -> dict[str, float]:
    """The papers' protocol: sum the scores of every window of `frames`, and leave out the videos shorter than that."""
    right, windows = [], 0
    for video in videos:
        if clips := [video[start : start + frames] for start in range(len(video) - frames + 1)]:
            total = torch.stack([scores[-1] for scores, _, _ in run_streams(network, clips)]).sum(0)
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
    stream = np.concatenate(clips)
    stream["time"] = np.arange(len(stream)) / rate_hz
    return stream


def _decode(description: Description, scores: np.ndarray, onsets: list[float], times: np.ndarray) -> np.ndarray:
    decoder = SegmentDecoder(description.action_classes, description.decoder, description.rate_hz)
    stamps, actions = np.rint(times * 1e9).astype(int), np.full(len(times), IDLE, object)
    segments = [
        segment for frame in zip(scores, onsets, stamps.tolist(), strict=True) for segment in decoder.push(*frame)
    ]
    for segment in segments + decoder.flush():
        actions[(stamps >= segment.start_ns) & (stamps < segment.end_ns)] = segment.label
    return actions
