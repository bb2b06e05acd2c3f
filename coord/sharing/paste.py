"""A study with no results, as one line of text that survives a chat window."""

import base64
import json
import zlib

from coord.base import limits
from coord.errors import InputError
from coord.schema import events, require_format
from coord.state import StudyState

FORMAT = 1
PREFIX = "coord-study:"


def dump(state: StudyState) -> str:
    # Its starting configurations are rebuilt when it is submitted. One shows that it has them.
    plan = state.plan.model_copy(update={"portfolio": [{}]} if state.has_built_in_space else {})
    settings = state.settings.model_copy(update={"snapshot": None})
    study = events.Submitted(plan=plan, settings=settings).model_dump(exclude_defaults=True)
    packed = zlib.compress(json.dumps(study, separators=(",", ":")).encode(), 9)
    return f"{PREFIX}{FORMAT}:{base64.urlsafe_b64encode(packed).decode()}"


def load(text: str) -> events.Submitted:
    try:
        version, _, body = "".join(text.split()).removeprefix(PREFIX).partition(":")
        require_format(int(version), FORMAT, "The text")
        unpacker = zlib.decompressobj()
        content = unpacker.decompress(base64.urlsafe_b64decode(body), limits.STUDY_BYTES)
        if not unpacker.eof:
            raise ValueError
        return events.Submitted.model_validate_json(content)
    except (ValueError, zlib.error):
        raise InputError("the text is cut or changed. Copy all of it again.") from None
