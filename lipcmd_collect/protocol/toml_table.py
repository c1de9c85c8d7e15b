"""The base of every table of a protocol."""

from pydantic import BaseModel, ConfigDict


class TomlTable(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
