"""What a study compares, and the workflows behind each entry."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..configs import Request, config_files, known_options, used_part
from ..files import digest
from ..launch import is_path_option
from ..options import as_names, one_of
from ..workflows import open_workflow


@dataclass(frozen=True)
class Entry:
    """One row of the comparison.

    Attributes:
        model: the folder of its model. Entries whose models would be trained alike share the first one's.
        training: the options that set its model apart; `members` is how many networks of it the entry needs.
        base: the entry, or a stand-in for one, whose model its training builds on.
        ablation: it belongs only in the tables of the paper's ablation.
    """

    name: str
    method: str
    model: str
    training: Mapping[str, Any] = field(default_factory=dict)
    members: int = 1
    base: "Entry | None" = None
    ablation: bool = False


def chosen(option: str, value: Any, choices: Collection[str], *, others_too: bool = False) -> list[str]:
    """The names in an option that takes `all`, `none` or a list."""
    names = list(dict.fromkeys(as_names(value)))
    if names in (["all"], ["none"]):
        return list(choices) if names == ["all"] else []
    return names if others_too else [one_of(option, name, [*choices]) for name in names]


class Workflows:
    """Opens the bundle's training and evaluation with the user's overlays and options, and with an entry's."""

    def __init__(self, root: Path, dataset_dir: Path, request: Request) -> None:
        self.root = root
        self.dataset_dir = dataset_dir
        self.overlays = request.overlays
        own = known_options(config_files(root, "compare"))
        self._options = {}
        for command in ("train", "evaluate"):
            known = known_options([*config_files(root, command), *self.overlays]) - own
            self._options[command] = {k: v for k, v in request.options.items() if k.replace("::", "#") in known}
        # Trying another number of samples must not train every model again.
        self._options["train"].pop("samples", None)
        self._options["train"]["calibrate"] = self._options["evaluate"]["calibrated"] = False

    def open(self, command: str, **options: Any) -> Any:
        options = self._options[command] | {"dataset_dir": self.dataset_dir} | options
        return open_workflow(self.root, command, self.overlays, options)

    def settings_key(self, command: str, workflow: Any, without: Sequence[str] = ()) -> str:
        """Changes with anything in a workflow's config that could change its results."""
        config = used_part(workflow.parser.config, config_files(self.root, command)[0])
        return digest({k: v for k, v in config.items() if not is_path_option(k) and k not in ("device", *without)})
