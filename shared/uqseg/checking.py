"""`uqseg check`: what training would find in a data set, and all that is wrong with it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from .console import counted, log
from .data import fingerprints
from .data.cases import Case, as_items
from .data.classes import find_classes
from .data.discovery import find_cases
from .data.layouts import Layout
from .data.preprocess import Prepare, ReadLabeld
from .data.split_record import check_copies
from .data.splits import Splits
from .errors import Refuse, UqsegError
from .runtime import for_each_scan


def check_data(
    dataset_dir: Any,
    *,
    layout: Layout,
    stack: Any,
    prepare: Prepare,
    read_label: ReadLabeld,
    splitting: Mapping[str, Any],
    naming: Mapping[str, Any],
) -> None:
    """Read every scan and label. Raises if there is any problem, after listing them all.

    Args:
        splitting, naming: the other arguments of `Splits` and of `find_classes`.
    """
    problems: list[UqsegError] = []
    cases = find_cases(dataset_dir, layout, stack, problems.append)
    if any(case.label for case in cases):
        try:
            dealt = {case.name: case for case in Splits(cases, **splitting, refuse=problems.append).cases}
            cases = [dealt.get(case.name, case) for case in cases]
        except UqsegError as error:
            problems.append(error)
    else:
        log.info("No case has a label, so these scans serve for prediction only.")
    items = as_items(cases)
    found = for_each_scan(lambda index: _read(items[index], prepare, read_label), len(items), "Checking")
    problems += [item["error"] for item in found if "error" in item]
    labelled = [item for item in found if item["case"].label and item["case"].split]
    check_copies([item["case"] for item in labelled], [item.get("voxels", "") for item in labelled], problems.append)

    log.info(f"\n{_table([_row(item) for item in found])}\n")
    log.info(f"{counted(len(cases), 'case')}, {sum(bool(case.label) for case in cases)} with a label.")
    if unknown := sum(item.get("spacing") == "unknown" for item in found):
        log.info(f"The spacing of {counted(unknown, 'scan')} is unknown, so amounts will be in pixels. See --spacing.")
    if kinds := Counter(item["kind"] for item in found if item.get("kind")):
        log.info("Skull: " + ", ".join(f"{count} {kind}" for kind, count in kinds.items()) + ".")
    _check_classes([item for item in labelled if "error" not in item], naming, problems.append)

    lines = list(dict.fromkeys(map(str, problems)))
    for line in lines:
        log.info(f"problem: {line}")
    if lines:
        raise UqsegError(f"{counted(len(lines), 'problem')} in {dataset_dir}. The first: {lines[0]}")
    log.info("No problems.")


def _read(item: Mapping[str, Any], prepare: Prepare, read_label: ReadLabeld) -> dict[str, Any]:
    facts: dict[str, Any] = {"case": item["case"]}
    try:
        read = prepare.read(item)
        grid = read["scan"].grid
        sizes = grid.known_sizes
        facts |= {
            "shape": "x".join(map(str, grid.file_shape)),
            "spacing": "x".join(f"{size:.3g}" for size in sizes if size) if sizes else "unknown",
            "unit": grid.voxel_amount[1],
            "kind": read["scan"].kind,
            "voxels": fingerprints.of_voxels(read["scan"].voxels),
        }
        if "label" in item:
            facts |= {key: value for key, value in read_label(read).items() if key in ("label_values", "label_path")}
    except UqsegError as error:
        # Its traceback would keep the scan in memory.
        facts["error"] = UqsegError(str(error))
    return facts


def _check_classes(items: Sequence[Mapping[str, Any]], naming: Mapping[str, Any], refuse: Refuse) -> None:
    train, val = ([item for item in items if item["case"].split == split] for split in ("train", "val"))
    if not train:
        return
    try:
        classes = find_classes(train, val, **naming)
    except UqsegError as error:
        refuse(error)
        return
    holders: Counter[int] = Counter()
    for item in items:
        try:
            holders.update(classes.known(item["label_values"], item["label_path"]))
        except UqsegError as error:
            refuse(error)
    for name, value in classes.by_name.items():
        log.info(f"{name} (label value {value}) is in {counted(holders[value], 'case')}.")


def _row(item: Mapping[str, Any]) -> dict[str, str]:
    case: Case = item["case"]
    return {
        "case": case.name,
        "patient": case.patient,
        "group": case.group,
        "split": case.split,
        "shape": item.get("shape", ""),
        "spacing in mm": item.get("spacing", ""),
        "amounts in": item.get("unit", ""),
        "skull": item.get("kind", ""),
        "label values": (",".join(map(str, item["label_values"])) or "empty") if "label_values" in item else "",
        "": "PROBLEM" if "error" in item else "",
    }


def _table(rows: Sequence[Mapping[str, str]]) -> str:
    """Without the columns that are empty throughout."""
    widths = {title: max(len(title), width) for title in rows[0] if (width := max(len(row[title]) for row in rows))}
    lines = [{title: title for title in widths}, *rows]
    return "\n".join("  ".join(row[title].ljust(width) for title, width in widths.items()).rstrip() for row in lines)
