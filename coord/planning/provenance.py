"""What a study was run with: the commit, the libraries, the data and the seed."""

import hashlib
import logging
import platform
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from coord import boosters
from coord.base import environment
from coord.errors import InputError, listed
from coord.schema.events import Provenance
from coord.schema.plan import Plan, Snapshot, TrainingPlan
from coord.storage import Store

log = logging.getLogger(__name__)

_LIBRARIES = (
    *("coord", "numpy", "pyarrow"),
    *("ray", "celery", "hpbandster", "ConfigSpace"),
)
_GIT_SECONDS = 120
_STATUS_PREFIX = len("XY ")  # Of a line of `git status --porcelain`, before the path.


@dataclass(frozen=True)
class Tree:
    """The git work tree that a study file is in."""

    root: Path
    commit: str | None
    branch: str | None
    changed: list[str]


def collect(plan: Plan, folder: Path) -> Provenance:
    """Describe this machine, and the git tree that a study's folder is in, if any."""
    tree = _tree(folder)
    return Provenance(
        commit=tree.commit if tree else None,
        branch=tree.branch if tree else None,
        dirty=bool(tree.changed) if tree else None,
        libraries=_versions(),
        platform=f"{platform.system()} {platform.machine()}",
        data=plan.training.data.digests if isinstance(plan, TrainingPlan) else {},
        seed=plan.search.seed,
    )


def clean_tree(folder: Path) -> Tree:
    """Return the folder's git tree, which must have a commit and no change since."""
    tree = _tree(folder)
    if not tree or not tree.commit:
        raise InputError(
            f"--git-save: {folder} is in no git repository with a commit. Commit the study first."
        )
    if tree.changed:
        raise InputError(
            f"--git-save: the tree is dirty: {listed(tree.changed, 5)} differ(s) from the last "
            "commit. Commit, stash or ignore that."
        )
    return tree


def save(folder: Path, store: Store) -> Snapshot:
    """Put the commit's files in the store, for workers to run."""
    tree = clean_tree(folder)
    assert tree.commit
    content = _git(tree.root, "archive", "--format=tar", tree.commit)
    if content is None:
        raise InputError(f"--git-save: `git archive {tree.commit}` fails. Run `git fsck`.")
    snapshot = Snapshot(
        commit=tree.commit,
        digest=hashlib.sha256(content).hexdigest(),
        folder=str(folder.resolve().relative_to(tree.root.resolve())),
    )
    if not store.exists(snapshot.key):
        store.write(snapshot.key, content)
    return snapshot


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in *_LIBRARIES, *boosters.libraries():
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def _tree(folder: Path) -> Tree | None:
    top = _git(folder, "rev-parse", "--show-toplevel")
    if not top:
        return None
    root = Path(top.decode(errors="surrogateescape").removesuffix("\n"))
    # What coord and Python write by themselves is no change to the code.
    ignored = [":(exclude,glob)**/__pycache__/**"]
    home = environment.home()
    if home != root and home.is_relative_to(root):
        ignored.append(f":(exclude,literal){home.relative_to(root)}")
    status = _git(root, "status", "--porcelain", "--untracked-files=normal", "--", ".", *ignored)
    if status is None:
        return None
    return Tree(
        root=root,
        commit=_git_name(root, "rev-parse", "--verify", "HEAD"),
        branch=_git_name(root, "branch", "--show-current"),
        changed=[line[_STATUS_PREFIX:] for line in status.decode(errors="replace").splitlines()],
    )


def _git_name(folder: Path, *arguments: str) -> str | None:
    output = _git(folder, *arguments) or b""
    return output.decode(errors="replace").strip() or None


def _git(folder: Path, *arguments: str) -> bytes | None:
    """Return what git prints, or None if it fails or is not installed."""
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    try:
        return subprocess.run(command, capture_output=True, check=True, timeout=_GIT_SECONDS).stdout
    except (OSError, subprocess.SubprocessError) as error:
        log.debug("git said nothing of %s: %s", folder, error)
        return None
