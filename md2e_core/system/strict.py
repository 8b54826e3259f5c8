"""The base of all settings and stored descriptions."""

from collections.abc import Mapping
from typing import TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.fields import FieldInfo

from md2e_core.errors import InputError, describe

S = TypeVar("S", bound="Strict")


class Strict(BaseModel):
    """Immutable, and a misspelt key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def checked(cls: type[S], fields: Mapping[str, object]) -> S:
        """From what a user gave, with any fault named in one line."""
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise InputError(describe(error)) from error


def choices(field: FieldInfo) -> list[str]:
    return [choice for choice in get_args(field.annotation) if isinstance(choice, str)]


def constraints(field: FieldInfo) -> str:
    """A field's range or choices, in words."""
    bounds = [
        getattr(rule, side)
        for rule in field.metadata
        for side in ("ge", "le")
        if hasattr(rule, side)
    ]
    return " to ".join(f"{bound:g}" for bound in bounds) or ", ".join(choices(field))
