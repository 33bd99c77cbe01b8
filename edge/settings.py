"""YAML files checked against a schema, with errors that name the key."""

from collections.abc import Hashable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, ValidationInfo

from edge.errors import InputError


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


SomeSettings = TypeVar("SomeSettings", bound=Settings)


def beside_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path.expanduser()


ConfigPath = Annotated[Path, AfterValidator(beside_config)]


class _UniqueKeyLoader(yaml.SafeLoader):
    """PyYAML keeps the last of two equal keys, which would drop a machine without a word."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                problem = f"the key '{key.value}' is given twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_settings(path: Path, schema: type[SomeSettings]) -> SomeSettings:
    try:
        with path.open("rb") as file:
            content = yaml.load(file, _UniqueKeyLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error
    return check_settings(content, schema, origin=str(path))


def check_settings(content: object, schema: type[SomeSettings], origin: str) -> SomeSettings:
    try:
        return schema.model_validate(content, context={"folder": Path(origin).parent})
    except ValidationError as error:
        raise InputError(f"{origin}: {describe_problems(error)}") from error


def describe_problems(error: ValidationError) -> str:
    plain_words = {
        "extra_forbidden": "unknown key; check its spelling",
        "missing": "this key is required",
        "model_type": "expected a block of 'key: value' lines",
    }
    return "; ".join(
        f"{'.'.join(map(str, problem['loc'])) or 'top level'}: "
        + plain_words.get(problem["type"], problem["msg"].removeprefix("Value error, "))
        for problem in error.errors()
    )
