"""Scoring the unlabelled scans, and handing out the most uncertain first."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from monailabel.interfaces.tasks.scoring import ScoringMethod
from monailabel.interfaces.tasks.strategy import Strategy

from ..console import log
from ..errors import UqsegError
from .predictions import Predictions, summary_in

SCORE = "uncertainty"  # The key in a scan's information
_HELD_SECONDS = 600


class UncertaintyScoring(ScoringMethod):
    def __init__(self, predictions: Predictions) -> None:
        super().__init__("Each unlabelled scan's uncertainty, from 0 to 1")
        self.predictions = predictions

    def pending(self, datastore: Any) -> dict[str, str]:
        """The unlabelled scans that lack a score of the present model, each with the key that its score will have."""
        datastore.refresh()
        scans = datastore.get_unlabeled_images()
        keys = self.predictions.keys([Path(datastore.get_image_uri(scan)) for scan in scans])
        scored = [datastore.get_image_info(scan).get(SCORE, {}).get("key") for scan in scans]
        return {scan: key for scan, key, has in zip(scans, keys, scored, strict=True) if key != has}

    def __call__(self, request: Mapping[str, Any], datastore: Any) -> dict[str, Any]:
        scores: dict[str, Any] = {}
        # Meanwhile scans may be added or labelled, and the model fine-tuned. An outdated key is pending again.
        while pending := self.pending(datastore):
            for scan, key in pending.items():
                if scan in datastore.get_unlabeled_images():
                    path = Path(datastore.get_image_uri(scan))
                    scores[scan] = self._score(path) | {"key": key, "ts": int(time.time())}
                    datastore.refresh()  # Or this process would write its older copy over the server's changes.
                    if scan in datastore.list_images():
                        datastore.update_image_info(scan, {SCORE: scores[scan]})
        failed = {scan: score["error"] for scan, score in scores.items() if "error" in score}
        scored = {scan: score["score"] for scan, score in scores.items() if scan not in failed}
        skipped = len(set(datastore.get_unlabeled_images()) - set(scores))
        return {"scored": scored, "failed": failed, "skipped": skipped}

    def _score(self, scan: Path) -> dict[str, Any]:
        self.predictions.segmenter()  # A bad model is no fault of the scan's.
        try:
            with self.predictions.of(scan) as folder:
                summary = summary_in(folder)
        except (UqsegError, MemoryError, RuntimeError) as error:  # Or one huge scan would stop all later ones.
            log.warning(f"Not scored: {error}")
            return {"error": str(error)}
        return {
            "score": summary["uncertainty"]["score"],
            "estimated_dice": summary["estimated_dice"],
            "review": summary["review"] and summary["review"]["flag"],
            "weights_sha256": summary["settings"]["weights_sha256"],
        }


class MostUncertain(Strategy):
    """Unscored scans follow the scored ones. One that was just handed out waits, so that it can be passed over."""

    def __init__(self) -> None:
        super().__init__("The most uncertain unlabelled scan first")

    def __call__(self, request: Mapping[str, Any], datastore: Any) -> dict[str, Any] | None:
        datastore.refresh()
        now = time.time()

        def place(scan: str) -> tuple[Any, ...]:
            facts = datastore.get_image_info(scan)
            score = facts.get(SCORE, {})
            handed_out = facts.get("strategy", {}).get(request["strategy"], {}).get("ts", 0)
            held = now - handed_out < _HELD_SECONDS and handed_out >= score.get("ts", 0)  # A new score ends the wait.
            return "error" in score, handed_out * held, -score.get("score", -1), scan

        scans = datastore.get_unlabeled_images()
        return {"id": min(scans, key=place)} if scans else None
