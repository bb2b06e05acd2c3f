"""A study with no results, as one line of text that survives a chat window."""

import base64
import json
import zlib

from coord.base import limits
from coord.errors import InputError
from coord.schema import TrainingPlan, events, require_format
from coord.state import StudyState
from coord.upgrade import journal as upgrade

FORMAT = 1
PREFIX = "coord-study:"


def is_paste(text: str) -> bool:
    return text.lstrip().startswith(PREFIX)


def dump(state: StudyState) -> str:
    """Return the study's plan and settings as text, without any stored code."""
    plan = state.plan
    if state.has_built_in_space:
        # Its starting configurations are rebuilt when it is submitted. One shows that it has them.
        plan = plan.model_copy(update={"portfolio": [{}]})
    settings = state.settings.model_copy(update={"snapshot": None})
    study = events.Submitted(plan=plan, settings=settings).model_dump(exclude_defaults=True)
    if isinstance(plan, TrainingPlan):  # Even its default: a plan without it is an older one.
        study["plan"]["promotion"] = plan.promotion
    content = json.dumps(study, separators=(",", ":")).encode()
    packed = zlib.compress(content, zlib.Z_BEST_COMPRESSION)
    return f"{PREFIX}{FORMAT}:{base64.urlsafe_b64encode(packed).decode()}"


def load(text: str) -> events.Submitted:
    """Return the study in a text from `dump`, which may have been wrapped or indented since."""
    unbroken = "".join(text.split())
    version, _, body = unbroken.removeprefix(PREFIX).partition(":")
    try:
        require_format(int(version), FORMAT, "The text")
        unpacker = zlib.decompressobj()
        content = unpacker.decompress(base64.urlsafe_b64decode(body), limits.STUDY_BYTES)
        if not unpacker.eof:
            raise ValueError("it is cut short, or too long")
        return events.Submitted.model_validate(upgrade.submitted(json.loads(content)))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, zlib.error):
        raise InputError("the text is cut or changed. Copy all of it again.") from None
