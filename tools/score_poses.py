"""Score the network's own 3D poses on real videos, before any fit (docs/model-card.md)."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from score_motion import Row, Scorer, run

from feater_mm.motion.figure import both
from feater_mm.motion.measures import aligned

_PARTS = ("Shoulder", "Elbow", "Wrist", "Knee", "Ankle")
_STANDING = range(160, 176)  # frames of walk.mp4


class PoseScorer(Scorer):
    def joints(self, video: Path, focal: float | None = None) -> dict[int, np.ndarray]:
        """The largest person's joints (J, 3) in each frame."""
        clip, _ = self.raw(video, focal)
        tracks = sorted(clip.tracks, key=lambda t: np.diff(t.observations[0].box[:, 1::2]).sum())
        return {
            int(clip.indices[frame]): joints
            for track in tracks
            if track.poses is not None
            for frame, joints in zip(track.frames, track.poses.joints, strict=True)
        }

    def poses(self) -> Iterator[Row]:
        """Each of four cameras alone, against their triangulation."""
        folder = self.data / "four_cameras"
        lines = (folder / "one_person.trc").read_text().splitlines()
        names = lines[3].split()[2:]
        markers = np.loadtxt(lines[5:])[:, 2:].reshape(-1, len(names), 3)
        theirs = [names.index(side + part) for part in _PARTS for side in "LR"]
        ours = np.ravel([both(part.lower()) for part in _PARTS])
        for video in sorted((folder / "one_person").glob("*.mp4")):
            found = self.joints(video)
            # The markers start at the second frame.
            pairs = [(found[i][ours], markers[i - 1, theirs]) for i in found if i > 0]
            misses = [aligned(joints, true, scaled=True) - true for joints, true in pairs]
            error = 1000 * np.linalg.norm(misses, axis=2).mean()
            yield {"video": video.stem, "frames": str(len(pairs)), "PA-MPJPE (mm)": error}

    def knees(self) -> Iterator[Row]:
        """A woman who stands upright, seen from the side."""
        found = self.joints(self.data / "videos" / "walk.mp4")
        legs = [both(part) for part in ("hip", "knee", "ankle")]
        bones = np.diff([found[index][legs] for index in _STANDING], axis=1)
        thighs, shins = (bones / np.linalg.norm(bones, axis=3, keepdims=True)).swapaxes(0, 1)
        bends = np.degrees(np.arccos((thighs * shins).sum(2).clip(-1, 1)))
        yield {"video": "walk", "knee bend (deg)": bends.mean()}


if __name__ == "__main__":
    run(PoseScorer, __doc__, ["poses", "knees"], ["poses", "knees"])
