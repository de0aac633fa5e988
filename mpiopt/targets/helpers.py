"""The fixed C helpers in runtime/*.h, shaken down to those that a piece of code reaches.

A header is read as top-level definitions with blank lines between them. A definition is needed if it declares a name
that the code, or another needed definition, mentions. One that declares nothing (a conditional `#include`, a pragma)
goes wherever its header goes. An `#if ... #endif` group is one definition, and the call of a macro declares what its
expansion declares.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

RUNTIME = Path(__file__).with_name("runtime")

_LIBM = (
    "a?(?:sin|cos|tan)h?|atan2|cbrt|ceil|copysign|erfc?|exp(?:2|m1)?|fabs|floor|fma|fmax|fmin|fmod|"
    "log(?:10|1p|2)?|nearbyint|pow|round|sqrt|trunc"
)
_SYSTEM_NAMES = {
    "math.h": rf"(?:{_LIBM})f?\(|(?:is(?:finite|inf|nan|normal|lessgreater|unordered)|INFINITY|NAN)\b",
    "mpi.h": r"MPI_[A-Z]",
    "stdbool.h": r"(?:bool|true|false)\b",
    "stddef.h": r"(?:size_t|ptrdiff_t|NULL)\b",
    "stdint.h": r"(?:u?int(?:\d+|ptr)_t|U?INT\d+_(?:MIN|MAX|C))\b",
    "stdlib.h": r"(?:abort|free|malloc)\(",
    "string.h": r"mem(?:cpy|move|set)\(",
}

_COMMENT_OR_STRING = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'""", re.DOTALL)
_INCLUDE = re.compile(r'#\s*include\s*([<"])(.*?)[>"]')
_GUARD = re.compile(r"^#ifndef (\w+)\n#define \1\n(.*)#endif[^\n]*\s*\Z", re.DOTALL | re.MULTILINE)
_DIRECTIVE = re.compile(r"^[ \t]*#.*", re.MULTILINE)
_MACRO = re.compile(r"^[ \t]*#\s*define\s+(\w+)(?:\((.*?)\))?(.*)", re.MULTILINE)
_NAME = re.compile(r"\b[A-Za-z_]\w*")
_NOT_DECLARED = frozenset({"__attribute__", "_Alignas", "_Static_assert", "static_assert", "struct", "union", "enum"})

Macros = dict[str, tuple[list[str], str]]


@dataclass(frozen=True, eq=False)
class Definition:
    header: str
    text: str
    declares: frozenset[str]
    mentions: frozenset[str]


def helpers_for(code: str) -> tuple[list[str], str]:
    """The system headers (such as "stdint.h") and the text of the definitions that must precede `code`."""
    includes, definitions = definitions_for(code)
    return includes, "\n".join(f"{text}\n" for text in definitions)


def integer_macro(name: str) -> int:
    """The value of a macro that the helpers define as an integer literal."""
    found = re.search(rf"#define {name} (\d+)", helpers_for(name)[1])
    assert found, name
    return int(found[1])


def definitions_for(code: str) -> tuple[list[str], list[str]]:
    """As `helpers_for`, with the definitions apart."""
    code = _COMMENT_OR_STRING.sub(" ", code)
    library = _library()
    needed = library.reached_from(set(_NAME.findall(code)))
    includes = {header for header, names in _SYSTEM_NAMES.items() if re.search(rf"(?<![\w:])(?:{names})", code)}
    for header in {definition.header for definition in needed}:
        includes |= library.system_includes[header]
    return sorted(includes), [definition.text for definition in library.definitions if definition in needed]


class _Library:
    """The definitions of all headers, each after those that it may use."""

    def __init__(self, folder: Path) -> None:
        self.definitions: list[Definition] = []
        self.system_includes: dict[str, set[str]] = {}
        self._declaring: dict[str, list[Definition]] = defaultdict(list)
        self._preamble: dict[str, list[Definition]] = {}
        self._macros: Macros = {}
        for path in sorted(folder.glob("*.h")):
            self._read(path)

    def reached_from(self, names: set[str]) -> set[Definition]:
        reached: set[Definition] = set()
        pending = [definition for name in names for definition in self._declaring.get(name, ())]
        while pending:
            if (definition := pending.pop()) not in reached:
                reached.add(definition)
                pending += self._preamble[definition.header]
                pending += (other for name in definition.mentions for other in self._declaring.get(name, ()))
        return reached

    def _read(self, path: Path) -> None:
        if path.name in self.system_includes:
            return
        includes = self.system_includes[path.name] = set()
        preamble = self._preamble[path.name] = []
        source = path.read_text()
        guarded = _GUARD.search(source)
        for text, code in _paragraphs(guarded[2] if guarded else source):
            if re.match(r"\s*#\s*include", code):
                for bracket, name in _INCLUDE.findall(text):
                    if bracket == "<":
                        includes.add(name)
                    else:
                        self._read(path.with_name(name))
                        includes |= self.system_includes[name]
                        preamble += self._preamble[name]
            elif code.strip():
                definition = self._define(path.name, text, code.replace("\\\n", " "))
                self.definitions.append(definition)
                for name in definition.declares:
                    self._declaring[name].append(definition)
                if not definition.declares:
                    preamble.append(definition)

    def _define(self, header: str, text: str, code: str) -> Definition:
        macros = _MACRO.findall(code)
        for name, parameters, body in macros:
            if parameters:
                self._macros[name] = (re.findall(r"\w+", parameters), body)
        expanded = _expand(_DIRECTIVE.sub("", code), self._macros)
        declares = {name for name, _, _ in macros}.union(_declared_names(expanded))
        return Definition(header, text, frozenset(declares), frozenset(_NAME.findall(f"{code} {expanded}")))


@cache
def _library() -> _Library:
    return _Library(RUNTIME)


def _paragraphs(source: str) -> Iterator[tuple[str, str]]:
    """What lies between blank lines outside all braces and conditionals: as it is, and less comments and strings."""
    blanked = _COMMENT_OR_STRING.sub(lambda found: " \n" * found[0].count("\n") + " ", source)
    start = depth = 0
    lines, bare = source.split("\n"), blanked.split("\n")
    for number, line in enumerate([*bare, ""]):
        depth += line.count("{") - line.count("}")
        if "#" in line:
            directive = line.replace(" ", "")
            depth += directive.startswith("#if") - directive.startswith("#endif")
        if not line and depth == 0:
            if number > start:
                yield "\n".join(lines[start:number]), "\n".join(bare[start:number])
            start = number + 1


def _expand(code: str, macros: Macros) -> str:
    """`code` with the calls of `macros` expanded, as far as is needed to see which names come out."""
    if not (called := macros.keys() & _NAME.findall(code)):
        return code

    def expansion(call: re.Match[str]) -> str:
        parameters, body = macros[call[1]]
        arguments = dict(zip(parameters, call[2].split(","), strict=False))
        body = _NAME.sub(lambda name: arguments.get(name[0], name[0]), body)
        return _expand(re.sub(r"\s*##\s*", "", body), {name: macros[name] for name in macros if name != call[1]})

    return re.sub(rf"\b({'|'.join(called)})\(((?:[^()]|\([^()]*\))*)\)", expansion, code)


def _declared_names(code: str) -> set[str]:
    """The functions, variables, types, tags and enumerators that C code declares at file scope."""
    names: set[str] = set()
    outline, depth = "", 0
    for piece in re.split(r"([{}])", code):
        depth += (piece == "{") - (piece == "}")
        if depth == 0:
            outline += "{" if piece == "}" else piece
        elif re.search(r"\benum\b[\w\s]*$", outline):
            names.update(re.findall(r"(?:^|,)\s*(\w+)", piece))
    outline = re.sub(r"\w+\s*\(\s*\*\s*(\w+)\s*\)(?=\s*\([^()]*\)\s*;)", r"\1", outline)  # pointers to functions
    nested = 1
    while nested:
        outline, nested = re.subn(r"\([^()]*\)|\[[^\[\]]*\]", "@", outline)
    outline = re.sub(r"__attribute__\s*@|=[^;,]*", " ", outline)
    return names.union(re.findall(r"(\w+)\s*[@;,{]", outline)) - _NOT_DECLARED
