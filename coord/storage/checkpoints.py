"""Where a job's files are in the store."""

import time

from coord.schema import Plan, Settings, TrainingPlan
from coord.schema.plan import TablePlan
from coord.storage import hashes, parts


def root(study: str) -> str:
    return f"studies/{study}"


def folder(study: str, job: str) -> str:
    return f"{root(study)}/{job}"


def logs(study: str, job: str | None = None) -> str:
    """Apart from the job's folder, which goes when its checkpoint is spent."""
    return f"{root(study)}/logs" + (f"/{job}" if job else "")


def log_piece(study: str, job: str, attempt: int) -> str:
    """Output is stored in pieces, since an object store cannot append."""
    return f"{logs(study, job)}/{time.time_ns()}-{attempt}.log"


def model(study: str, job: str, attempt: int, rounds: int, content: bytes | None = None) -> str:
    """Named by attempt, so that one that was given up for dead overwrites nothing.

    The store checks what it reads against the hash of `content` in the name.
    """
    digest = "" if content is None else f"-{hashes.short(content)}"
    return f"{folder(study, job)}/{attempt}-{rounds}{digest}.model"


def attempt_of(model_key: str) -> int:
    """Return the attempt that a model is named by."""
    name = model_key.rpartition("/")[2]
    return int(name.partition("-")[0])


def predictions(model_key: str) -> str:
    """Return the key of what a model predicts for its held-out rows, and for any other sets."""
    return f"{model_key}.npz"


def features(study: str, job: str, content: bytes) -> str:
    return f"{folder(study, job)}/{hashes.short(content)}.features"


def extra(study: str, job: str, name: str, content: bytes) -> str:
    """What a final job adds to the model."""
    return f"{folder(study, job)}/{name}-{hashes.short(content)}.json"


def held_out(study: str, job: str) -> str:
    """Return the key of a final job's predictions for the validation set, with their labels."""
    return f"{folder(study, job)}/held-out.npz"


def trial_folder(study: str, job: str, attempt: int) -> str:
    """What a function or a command left in its folder."""
    return f"{folder(study, job)}/{attempt}.zip"


def progress(study: str, job: str) -> str:
    """The result so far of a job that has not finished. It names the newest checkpoint."""
    return f"{folder(study, job)}/progress.json"


def shared_keys(plan: Plan, settings: Settings) -> list[str]:
    """The data and code that other studies may use too."""
    code = [settings.snapshot.key] if settings.snapshot else []
    return [*(plan.training.data.keys if isinstance(plan, TrainingPlan) else ()), *code]


def shared_folders(plan: Plan) -> list[str]:
    """Those of a large table's parts, which no archive holds."""
    owner = plan.training.data.parts if isinstance(plan, TrainingPlan) else None
    folder = plan.folder if isinstance(plan, TablePlan) else owner and owner.folder
    return [parts.root(folder)] if folder else []
