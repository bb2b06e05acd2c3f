"""Where a study's and a job's files are in the store."""

import time

from coord.schema import Plan, Settings, TrainingPlan
from coord.schema.plan import TablePlan
from coord.storage import hashes, parts


def root(study: str) -> str:
    return f"studies/{study}"


def folder(study: str, job: str) -> str:
    return f"{root(study)}/{job}"


def logs(study: str, job: str | None = None) -> str:
    """Return the folder of a study's or a job's logs, which outlives the job's own folder."""
    of_study = f"{root(study)}/logs"
    return f"{of_study}/{job}" if job else of_study


def log_piece(study: str, job: str, attempt: int) -> str:
    """Return a new key for some output. It comes in pieces, since an object store cannot append."""
    return f"{logs(study, job)}/{time.time_ns()}-{attempt}.log"


def model(study: str, job: str, attempt: int, rounds: int, content: bytes) -> str:
    """Return a model's key, which has the hash that the store checks when it is read.

    It names the attempt, so that one that was given up for dead overwrites nothing.
    """
    return f"{folder(study, job)}/{attempt}-{rounds}-{hashes.short(content)}.model"


def attempt_of(model_key: str) -> int:
    """Return the attempt that a model is named by."""
    name = model_key.rpartition("/")[2]
    return int(name.partition("-")[0])


def predictions(model_key: str) -> str:
    """Return the key of what a model predicts for its held-out rows, and for any other sets."""
    return f"{model_key}.npz"


def features(study: str, job: str, content: bytes) -> str:
    """Return the key of a member's generated features."""
    return f"{folder(study, job)}/{hashes.short(content)}.features"


def extra(study: str, job: str, name: str, content: bytes) -> str:
    """Return the key of a file that a final job adds to the model, such as its intervals."""
    return f"{folder(study, job)}/{name}-{hashes.short(content)}.json"


def held_out(study: str, job: str) -> str:
    """Return the key of a final job's predictions for the validation set, with their labels."""
    return f"{folder(study, job)}/held-out.npz"


def trial_folder(study: str, job: str, attempt: int) -> str:
    """Return the key of what a function or a command left in its folder."""
    return f"{folder(study, job)}/{attempt}.zip"


def progress(study: str, job: str) -> str:
    """Return the key of an unfinished job's result so far, which names its newest checkpoint."""
    return f"{folder(study, job)}/progress.json"


def shared_keys(plan: Plan, settings: Settings) -> list[str]:
    """Return the keys of a study's data and code, which other studies may use too."""
    keys = []
    if isinstance(plan, TrainingPlan):
        keys += plan.training.data.keys
    if settings.snapshot:
        keys.append(settings.snapshot.key)
    return keys


def shared_folders(plan: Plan) -> list[str]:
    """Return the folder of a large table's parts, if the study has one. No archive holds it."""
    if isinstance(plan, TablePlan):
        return [parts.root(plan.folder)]
    if isinstance(plan, TrainingPlan) and plan.training.data.parts:
        return [parts.root(plan.training.data.parts.folder)]
    return []
