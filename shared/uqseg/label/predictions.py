"""The app's results. A study is sampled once for its score, its mask and its map."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any

from .. import __version__
from ..bundles import name_of
from ..configs import config_files
from ..data.cases import Case
from ..data.formats import write_nifti
from ..data.studies import study_cases
from ..files import digest, read_json, sha256, stamp, write_json
from ..model import CALIBRATION, RECORD, WEIGHTS, Model, open_model
from ..results.case_files import ENTROPY, MASK, SIMULATED_NOTE, SUMMARY
from ..segmenter import Segmenter


def _stamp(path: Path) -> list[int]:
    return stamp(path) if path.exists() else []


class Predictions:
    """Follows the staged bundle's model, which another process may fine-tune.

    Args:
        folder: keeps the results of the present model for the scans in `studies`.
    """

    def __init__(self, root: Path, studies: Path, folder: Path) -> None:
        self.root = root
        self.model_dir = root / "models"
        self.studies = studies
        self.folder = folder
        self._settings = [__version__, *map(sha256, config_files(root, "predict"))]
        self._loaded: tuple[str, Segmenter] | None = None
        self._loading = Lock()

    @property
    def model(self) -> Model:
        return open_model(self.model_dir, name_of(self.root))

    def keys(self, scans: list[Path]) -> list[str]:
        """For each scan, a name that changes with it, with the model and with the options."""
        model = self._model_key()
        return [f"{model}/{self._scan_key(case)}" for case in study_cases({"image": scan} for scan in scans)]

    @contextmanager
    def of(self, scan: Path) -> Iterator[Path]:
        """A folder with the scan's mask, entropy and summary."""
        (case,) = study_cases([{"image": scan}])
        if scan.parent != self.studies:  # An upload, of which nothing may stay behind
            with TemporaryDirectory() as folder:
                self._predict(case, Path(folder))
                yield Path(folder)
            return
        kept = self.folder / self._model_key() / self._scan_key(case)
        if not (kept / SUMMARY).is_file():
            self._predict(case, kept)
        yield kept

    def _model_key(self) -> str:
        stamps = [_stamp(self.model_dir / name) for name in (WEIGHTS, RECORD, CALIBRATION)]
        return digest([self._settings, *stamps])[:16]

    def _scan_key(self, case: Case) -> str:
        return digest([case, _stamp(case.image)])[:16]

    def segmenter(self) -> Segmenter:
        with self._loading:
            key = self._model_key()
            if not self._loaded or self._loaded[0] != key:
                self._loaded = None  # Two ensembles may not fit the GPU.
                self._loaded = key, Segmenter(self.root, self.model_dir)
                for outdated in (path for path in self.folder.glob("?" * len(key)) if path.name != key):
                    shutil.rmtree(outdated, ignore_errors=True)
            return self._loaded[1]

    def _predict(self, case: Case, folder: Path) -> None:
        result = self.segmenter()(case)
        note = SIMULATED_NOTE * result.summary["simulated"]
        for name, values in ((MASK, result.mask), (ENTROPY, result.maps["entropy"])):
            write_nifti(folder / name, values.numpy().reshape(result.grid.shape), result.grid, note=note)
        write_json(folder / SUMMARY, result.summary)  # Last, since it says that the others are whole


def summary_in(folder: Path) -> dict[str, Any]:
    return read_json(folder / SUMMARY, "Delete it.")
