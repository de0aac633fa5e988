"""xDSL's messages in the style of a compiler: one line, lower case, and none of its own class names."""

import re

_REWRITES = (
    (r"\s*\nUnderlying verification failure:.*", ""),
    (r"\s*\n\s*", " "),
    (r"(?<!\.)[.!]$", ""),
    (r"^([A-Z])(?=[a-z])", lambda match: match[1].lower()),
    (r"^((?:'[^']+'|[a-z][a-z-]*)(?: name)?) expected$", r"expected \1"),
    (r"^expect ", "expected "),
    (r" does not verify: ", ": "),
    (r"should be of base attribute (?:builtin\.)?", "should be of the kind "),
    (r"^this is malformed: zip\(\) .*", "a type or attribute here has the wrong number of parameters"),
    (r"^this is malformed: NotImplementedError$", "a type or attribute here is not supported"),
    (r"^undefined symbol alias ('.*')$", r"the alias \1 is not defined above"),
    (r"^operation (\S+) does not have a custom format$", r'\1 is written in the generic form, as "\1"(...)'),
)


def reword(message: str) -> str:
    message = message.strip()
    for pattern, replacement in _REWRITES:
        message = re.sub(pattern, replacement, message)
    return message
