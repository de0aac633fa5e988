"""Pipelines and the options of passes, in upstream's spelling: `builtin.module(func.func(cse),a{n=1 names=x,y})`."""

import dataclasses
import re
from collections.abc import Callable, Iterator
from enum import Enum
from types import NoneType, UnionType
from typing import Literal, Union, get_args, get_origin, get_type_hints

from mpiopt.ir.diagnostics import suggestion
from mpiopt.ir.pass_manager import Nested, Step
from mpiopt.ir.passes import Pass

_CLOSERS = {"(": ")", "{": "}", "[": "]", '"': '"', "'": "'"}
_STEP = re.compile(r"([\w.-]+)\s*(?:\((.*)\)|\{(.*)\})?", re.DOTALL)
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


class PipelineError(ValueError):
    """A pipeline, a pass's name or an option is misspelt."""


def parse_pipeline(text: str, find_pass: Callable[[str], type[Pass]]) -> tuple[Step, ...]:
    """The steps to run on a module. The outer `builtin.module(...)` may be left out."""
    match _parse_steps(text, find_pass):
        case (Nested("builtin.module" | "any", steps),):
            return steps
        case steps:
            return steps


def _parse_steps(text: str, find_pass: Callable[[str], type[Pass]]) -> tuple[Step, ...]:
    steps: list[Step] = []
    for part in _split(text, ","):
        if not (match := _STEP.fullmatch(part)):
            raise PipelineError(f"expected NAME, NAME{{OPTIONS}} or OP(PASSES) in the pipeline, not '{part}'")
        name, inner, options = match.groups()
        if inner is None:
            steps.append(make_pass(find_pass(name), options or ""))
        elif "." in name or name == "any":
            steps.append(Nested(name, _parse_steps(inner, find_pass)))
        else:
            raise PipelineError(f"'{name}' is not an op's full name, such as func.func; a pass's options go in braces")
    return tuple(steps)


def option_defaults(pass_type: type[Pass]) -> dict[str, object]:
    """Each option as a pipeline spells it, with its default."""
    return {field.name.replace("_", "-"): field.default for field in dataclasses.fields(pass_type) if field.init}


def make_pass(pass_type: type[Pass], options: str) -> Pass:
    """A pass with `options` such as `n=1 names=x,y flag`."""
    known, types = option_defaults(pass_type), get_type_hints(pass_type)
    values: dict[str, object] = {}
    for option in _split(_unwrap(options.strip()), " \t\n"):
        key, equals, text = option.partition("=")
        if key not in known:
            advice = suggestion(key, list(known)) or f"; it has {', '.join(known) or 'none'}"
            raise PipelineError(f"the pass '{pass_type.name}' has no option '{key}'{advice}")
        field = key.replace("-", "_")
        try:
            values[field] = _convert(_unwrap(text) if equals or types[field] is not bool else "true", types[field])
        except ValueError as error:
            raise PipelineError(f"the option '{key}' of '{pass_type.name}' takes {error}, not '{text}'") from error
    try:
        return pass_type(**values)
    except (TypeError, ValueError) as error:
        raise PipelineError(f"wrong options for the pass '{pass_type.name}': {error}") from error


def _convert(text: str, type: object) -> object:
    """`text` as a value of `type`, or a `ValueError` that describes the type."""
    origin, arguments = get_origin(type), get_args(type)
    if origin is tuple:
        return tuple(_convert(_unwrap(item), arguments[0]) for item in _split(text, ","))
    if origin in (Union, UnionType):
        return _convert(text, next(argument for argument in arguments if argument is not NoneType))
    if type is int or type is float:
        try:
            return int(text) if type is int else float(text)
        except ValueError:
            raise ValueError("an integer" if type is int else "a number") from None
    if (choices := _choices(type)) is None:
        return text
    if text not in choices:
        raise ValueError(f"one of {', '.join(choices)}")
    return choices[text]


def _choices(annotation: object) -> dict[str, object] | None:
    if annotation is bool:
        return dict(_BOOLEANS)
    if get_origin(annotation) is Literal:
        return {str(choice): choice for choice in get_args(annotation)}
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        return {str(choice.value): choice for choice in annotation}
    return None


def _unwrap(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] + text[-1] in ("{}", '""', "''") else text


def _split(text: str, separators: str) -> Iterator[str]:
    """The non-empty parts of `text` between separators that are outside all brackets and quotes."""
    closers: list[str] = []
    start = 0
    for index, character in enumerate(text + separators[0]):
        if closers and character == closers[-1]:
            closers.pop()
        elif closers and closers[-1] in "\"'":
            continue
        elif character in _CLOSERS:
            closers.append(_CLOSERS[character])
        elif character in ")}]":
            raise PipelineError(f"unmatched '{character}' in '{text}'")
        elif character in separators and not closers:
            if part := text[start:index].strip():
                yield part
            start = index + 1
    if closers:
        raise PipelineError(f"missing {closers[-1]} in '{text}'")
