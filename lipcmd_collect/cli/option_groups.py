"""Groups of options, which Typer lacks."""

import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from typing import Any


def with_option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Offer each field of a parameter that is a dataclass as an option of its own."""
    groups: dict[str, type] = {}
    offered: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if isinstance(group := parameter.annotation, type) and is_dataclass(group):
            groups[name] = group
            offered += inspect.signature(group).parameters.values()
        else:
            offered.append(parameter)

    @wraps(command)
    def gathered(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(
                **{key: given.pop(key) for key in inspect.signature(group).parameters}
            )
        command(**given)

    offered.sort(key=lambda parameter: parameter.name in ("study", "protocol", "json"))  # Last.
    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in offered]
    gathered.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in offered}
    return gathered
