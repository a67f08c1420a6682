"""The base of every group of settings that is read from YAML."""

import difflib
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

SettingsType = TypeVar("SettingsType", bound="Settings")


class Settings(BaseModel):
    """Typed settings whose errors name the key, and suggest one for a misspelling."""

    model_config = ConfigDict(frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                close = difflib.get_close_matches(str(key).lower(), cls.model_fields, 1)
                hint = f"did you mean {close[0]!r}?" if close else f"the keys are {', '.join(cls.model_fields)}"
                raise ValueError(f"unknown key {key!r}; {hint}")
        return values

    @classmethod
    def parse(cls: type[SettingsType], values: object, source: object) -> SettingsType:
        """Settings from plain values. Raises ValueError, which names the `source` and each key that is at fault."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            faults = [(".".join(map(str, e["loc"])), e["msg"].removeprefix("Value error, ")) for e in error.errors()]
            text = "; ".join(f"{key}: {fault}" if key else fault for key, fault in faults)
            raise ValueError(f"{source}: {text}") from None
