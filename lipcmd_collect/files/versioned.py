"""Reading JSON that states its format. Older formats are migrated here, as they are read."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel
from pydantic_core import from_json

from lipcmd_collect.errors import DataError

T = TypeVar("T", bound=BaseModel)
Json = dict[str, Any]


def read_versioned(
    model: type[T], data: str | bytes, path: Path, migrate: Callable[[Json], Json] = dict
) -> T | None:
    """None if it is damaged. The default of the model's `format` is the current format."""
    current = model.model_fields["format"].default
    try:
        content = from_json(data)
        if content["format"] > current:
            raise DataError(
                f"{path} was written by a newer version of lipcmd-collect.",
                "Upgrade lipcmd-collect to open it.",
            )
        if content["format"] < current:
            content = migrate(content) | {"format": current}
        return model.model_validate(content)
    except (ValueError, TypeError, KeyError):
        return None
