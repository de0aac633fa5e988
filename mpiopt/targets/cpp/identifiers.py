"""Names that are safe to declare in a file that includes the C library and MPI."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return co_yield compl
    concept const const_cast consteval constexpr constinit continue decltype default delete do double dynamic_cast else
    enum explicit export extern false float for friend goto if inline int long mutable namespace new noexcept not not_eq
    nullptr operator or or_eq private protected public register reinterpret_cast requires restrict return short signed
    sizeof static static_assert static_cast struct switch template this thread_local throw true try typedef typeid
    typename typeof typeof_unqual union unsigned using virtual void volatile wchar_t while xor xor_eq
"""
_LIBRARY = """
    BIG_ENDIAN BUFSIZ BYTE_ORDER CHAR_BIT CMPLX CMPLXF CMPLXL DECIMAL_DIG EDOM EILSEQ EINVAL ENOMEM EOF ERANGE FILE
    HUGE_VAL HUGE_VALF HUGE_VALL I INFINITY LITTLE_ENDIAN L_tmpnam MAXFLOAT MPI MPICH NAN NDEBUG NFDBITS NULL OPEN_MPI
    PDP_ENDIAN PMPI P_tmpdir SNAN SNANF SNANL WCONTINUED WEXITED WNOHANG WNOWAIT WSTOPPED WUNTRACED abort abs
    aligned_alloc alloca assert bf16 calloc complex div errno exit fflush fpclassify fprintf fputs free i386 imaginary
    isfinite isgreater isgreaterequal isinf isless islessequal islessgreater isnan isnormal isunordered labs linux llabs
    main malloc math_errhandling memcmp memcpy memmove memset noreturn offsetof printf puts realloc signbit signgam
    snprintf std stderr stdin stdout unix
"""
# Each also comes with the suffixes f and l.
_MATH = """
    acos acosh asin asinh atan atan2 atanh cabs carg cbrt ceil cexp cimag clog conj copysign cos cosh cpow creal csqrt
    drem erf erfc exp exp10 exp2 expm1 fabs fdim finite floor fma fmax fmin fmod frexp gamma hypot ilogb j0 j1 jn ldexp
    lgamma llrint llround log log10 log1p log2 logb lrint lround modf nan nearbyint nextafter nexttoward pow remainder
    remquo rint round scalb scalbln scalbn significand sin sincos sinh sqrt tan tanh tgamma trunc y0 y1 yn
"""
_OWNED = {
    *_KEYWORDS.split(),
    *_LIBRARY.split(),
    *(name + suffix for name in _MATH.split() for suffix in ("", "f", "l")),
}
_OWNED_PATTERN = re.compile(
    r"(u?int\w*|char\d+|s?size|ptrdiff|max_align|float|double|l*div)_t"
    r"|(U?INT\w*|U?L?LONG|U?SHRT|[SUW]?CHAR|S?SIZE|PTRDIFF|WINT|SIG_ATOMIC|RAND|TMP|FILENAME|FOPEN|PATH|NAME)"
    r"_(MIN|MAX|WIDTH|C)"
    r"|M_(E|LOG2E|LOG10E|LN2|LN10|PI|PI_[24]|[12]_PI|2_SQRTPI|SQRT2|SQRT1_2)(f|l|f\d+x?)?"
    r"|(PRI|SCN)[diouxX]\w+|HUGE_VAL_F\w+|SNANF\d+X?|L_c\w+id|MAX_(CANON|INPUT)|(LONG|WORD)_BIT|NZERO|PIPE_BUF"
    r"|[A-Z]+_[A-Z_]+_(MIN|MAX)|(BOOL|DELAYTIMER|IOV|LINE|NGROUPS|RTSIG)_(MAX|WIDTH)|NL_[A-Z]+MAX|NO_TAGS_WITH_MODIFIERS"
)
_OWNED_PREFIX = re.compile(
    r"\d|v[fiu](32|64)|(mpiopt|[OPQS]?MPI[A-Z]*|HAVE_MPI|OPAL|ROMIO|PLATFORM_COMPILER|[os]mpi)_"
    r"|(FLT|L?DBL|FP|FE|FD|MATH|EXIT|SEEK|PTHREAD|RENAME)_"
)


def c_identifier(name: str) -> str:
    """`name`, changed as little as needed to be an identifier that neither C, C++, their libraries nor MPI owns."""
    name = re.sub(r"[^A-Za-z0-9]+", "_", name).lstrip("_") or "unnamed"
    if _OWNED_PREFIX.match(name):
        return f"my_{name}"
    return f"{name}_" if name in _OWNED or _OWNED_PATTERN.fullmatch(name) else name


class Namespace:
    """The names in sight at a point of a C function. A new name hides none of them."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self._visible = set(reserved)
        self._clashes: dict[str, int] = {}
        self._declared: list[tuple[str, str, int]] = []

    def __contains__(self, name: str) -> bool:
        return name in self._visible

    def declare(self, wish: str) -> str:
        stem = name = c_identifier(wish)
        before = count = self._clashes.get(stem, 1)
        while name in self._visible:
            count += 1
            name = c_identifier(f"{stem}_{count}")
        self._clashes[stem] = count
        self._visible.add(name)
        self._declared.append((name, stem, before))
        return name

    @contextmanager
    def scope(self) -> Iterator[None]:
        depth = len(self._declared)
        yield
        while len(self._declared) > depth:
            name, stem, self._clashes[stem] = self._declared.pop()
            self._visible.remove(name)
