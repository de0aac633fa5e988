"""The one emitter from EmitC to C and C++, in upstream's spelling or in a style meant to be read."""

from mpiopt.targets.cpp.identifiers import c_identifier
from mpiopt.targets.cpp.literals import c_string
from mpiopt.targets.cpp.readable import Language, emit_readable, function_signature
from mpiopt.targets.cpp.upstream import translate

__all__ = ["Language", "c_identifier", "c_string", "emit_readable", "function_signature", "translate"]
