"""A case's folder. Its results are made aside, and appear under its ID only when they are whole."""

import uuid
from dataclasses import replace
from pathlib import Path

from ctassist.batch.output.outcome import FORMAT, Outcome, Status
from ctassist.errors import InputError
from ctassist.files import PARTIAL, REPLACED, move, recover, remove, unused_name
from ctassist.io.results_folder import digest
from ctassist.records import DamagedRecordError

CASES, OUTCOME, OVERLAY = "cases", "case.json", "overlay.png"
SHEET_PICTURE = ".overlay.jpg"
"""The overlay as the contact sheet holds it. Hidden files are no results."""
MADE_BY_FILE_BROWSERS = ("Thumbs.db", "desktop.ini")


def digests(folder: Path) -> dict[str, str]:
    """Returns the SHA-256 of each result in a folder, by its path there."""
    recover(folder)
    found = {}
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        is_hidden = name.startswith(".") or path.name.startswith(".") or path.name in MADE_BY_FILE_BROWSERS
        if path.is_file() and name != OUTCOME and not is_hidden:
            found[name] = digest(path)
    return found


def is_record(name: str) -> bool:
    """Tells whether a result holds masks or what a reviewer said of them. The other results are made from those."""
    return name.endswith((".seg.nrrd", ".json")) and name != OUTCOME and not name.startswith(".") and "/" not in name


def record_digests(folder: Path) -> dict[str, str]:
    """Returns the hashes by which the worklist tells that someone has worked on a case."""
    return {path.name: digest(path) for path in sorted(folder.glob("*")) if is_record(path.name) and path.is_file()}


def write_outcome(folder: Path, outcome: Outcome) -> None:
    FORMAT.write(folder / OUTCOME, {"id": outcome.id, **FORMAT.to_json(outcome)})


def read_outcome(folder: Path) -> Outcome | None:
    """Reads what the batch recorded in a case's folder. Returns None if that is missing or damaged."""
    try:
        with FORMAT.reading((folder / OUTCOME).read_bytes(), folder / OUTCOME) as saved:
            return Outcome.from_json(folder.name, saved)
    except (OSError, DamagedRecordError):
        return None


def follow_review(folder: Path, now: Outcome) -> None:
    """Takes the draft's picture and figures out of a case that someone has worked on.

    case.json keeps the draft's hashes and refused clicks, which a later run goes by.
    """
    remove(folder / OVERLAY)
    remove(folder / SHEET_PICTURE)
    made = read_outcome(folder)
    if made is None:
        return
    listed = [row for row in now.rows if row.get("outcome") != Status.REFUSED]
    rows = (*listed, *(row for row in made.rows if row.get("outcome") == Status.REFUSED))
    current = replace(made, rows=rows, doubts=now.doubts, review=now.review)
    if current != made:
        write_outcome(folder, current)


def holds_work(files: dict[str, str], made: Outcome | None) -> bool:
    """Tells from a folder's `digests` whether someone changed or added a file since the batch made it."""
    return not files.items() <= (made.files if made else {}).items()


def new_partial(output: Path) -> Path:
    """Makes a folder for new results. Its unique name keeps a worker that outlived its run out of the next run's."""
    folder = output / CASES / f"{PARTIAL}{uuid.uuid4().hex[:12]}"
    folder.mkdir(parents=True)
    return folder


def clear_partials(output: Path) -> None:
    for path in (output / CASES).glob(f"{PARTIAL}*"):
        remove(path)


def commit(output: Path, case_id: str, partial: Path) -> str:
    """Puts new results in a case's place. Returns a remark if someone had changed the earlier ones."""
    folder, remark = output / CASES / case_id, ""
    if folder.exists():
        if holds_work(digests(folder), read_outcome(folder)):
            remark = _set_aside(output, folder)
        else:
            trash = new_partial(output)
            move(folder, trash / "earlier")
            remove(trash)
    move(partial, folder)
    return remark


def retire(output: Path, case_id: str) -> str:
    """Sets aside an earlier run's draft, which would pass for this run's. Reviewed or edited work stays."""
    folder = output / CASES / case_id
    try:
        if not folder.exists() or holds_work(digests(folder), read_outcome(folder)):
            return ""
    except InputError:  # A newer CTAssist made it, or someone is saving to it.
        return ""
    return _set_aside(output, folder)


def _set_aside(output: Path, folder: Path) -> str:
    target = output / unused_name(output, folder.name)
    target.parent.mkdir(exist_ok=True)
    move(folder, target)
    return f"The earlier results of {folder.name} are now in {REPLACED}/{target.name}."
