"""What a study was run with: the commit, the libraries, the data and the seed."""

import hashlib
import logging
import platform
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from coord.base import environment
from coord.errors import InputError, listed
from coord.schema import BOOSTERS
from coord.schema.events import Provenance
from coord.schema.plan import Plan, Snapshot, TrainingPlan
from coord.storage import Store

log = logging.getLogger(__name__)

_LIBRARIES = "coord numpy pyarrow scikit-learn ray celery hpbandster ConfigSpace"


@dataclass(frozen=True)
class Tree:
    """The git work tree that a study file is in."""

    root: Path
    commit: str | None
    branch: str | None
    changed: list[str]


def _git(folder: Path, *arguments: str) -> bytes | None:
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    try:
        return subprocess.run(command, capture_output=True, check=True, timeout=120).stdout
    except (OSError, subprocess.SubprocessError) as error:
        log.debug("git said nothing of %s: %s", folder, error)
        return None


def tree(folder: Path) -> Tree | None:
    if not (top := _git(folder, "rev-parse", "--show-toplevel")):
        return None
    root = Path(top.decode(errors="surrogateescape").removesuffix("\n"))
    # What coord and Python write by themselves is no change to the code.
    ignored = [":(exclude,glob)**/__pycache__/**"]
    if (home := environment.home()) != root and home.is_relative_to(root):
        ignored.append(f":(exclude,literal){home.relative_to(root)}")
    status = _git(root, "status", "--porcelain", "--untracked-files=normal", "--", ".", *ignored)
    if status is None:
        return None
    commit = _git(root, "rev-parse", "--verify", "HEAD") or b""
    branch = _git(root, "branch", "--show-current") or b""
    names = (text.decode(errors="replace").strip() or None for text in (commit, branch))
    changed = [line[3:] for line in status.decode(errors="replace").splitlines()]
    return Tree(root, next(names), next(names), changed)


def collect(plan: Plan, folder: Path) -> Provenance:
    libraries = {"python": platform.python_version()}
    for name in *_LIBRARIES.split(), *BOOSTERS:
        with suppress(metadata.PackageNotFoundError):
            libraries[name] = metadata.version(name)
    found = tree(folder)
    git = found and {"commit": found.commit, "branch": found.branch, "dirty": bool(found.changed)}
    data = plan.training.data.digests if isinstance(plan, TrainingPlan) else {}
    host, seed = f"{platform.system()} {platform.machine()}", plan.search.seed
    return Provenance(libraries=libraries, platform=host, data=data, seed=seed, **(git or {}))


def clean_tree(folder: Path) -> Tree:
    found = tree(folder)
    if not found or not found.commit:
        raise InputError(
            f"--git-save: {folder} is in no git repository with a commit. Commit the study first."
        )
    if found.changed:
        raise InputError(
            f"--git-save: the tree is dirty: {listed(found.changed, 5)} differ(s) from the last "
            "commit. Commit, stash or ignore that."
        )
    return found


def save(folder: Path, store: Store) -> Snapshot:
    """Put the commit's files in the store, for workers to run."""
    found = clean_tree(folder)
    inside = str(folder.resolve().relative_to(found.root.resolve()))
    if (content := _git(found.root, "archive", "--format=tar", str(found.commit))) is None:
        raise InputError(f"--git-save: `git archive {found.commit}` fails. Run `git fsck`.")
    digest = hashlib.sha256(content).hexdigest()
    snapshot = Snapshot(commit=str(found.commit), digest=digest, folder=inside)
    if not store.exists(snapshot.key):
        store.write(snapshot.key, content)
    return snapshot
