"""Upstream's `dlti` attributes, in which a module says which MPI library it is for and what it knows of its ranks."""

from xdsl.dialects.dlti import DLTI, DLTIEntryMap
from xdsl.ir import Attribute, Operation

DIALECT = DLTI


def query(op: Operation | None, key: str) -> Attribute | None:
    """The value of `key` in a `dlti` attribute of `op`, or else of the nearest op around it that has one."""
    while op is not None:
        for attribute in op.attributes.values():
            for entry in attribute.entries if isinstance(attribute, DLTIEntryMap) else ():
                if getattr(entry.key, "data", None) == key:
                    return entry.value
        op = op.parent_op()
    return None
