"""Tree shaking of the C helpers."""

import pytest
from support.conversion import COMPILERS, run_c

from mpiopt.targets import helpers
from mpiopt.targets.helpers import helpers_for

BASE = """/* A header. */
#ifndef BASE_H
#define BASE_H

#include <stdint.h>

#if defined(__GNUC__)
#include <limits.h>
#endif

typedef struct node node;

/* Mentions unrelated, but only here. */
struct node {
  node *next;

  int64_t value;
};

enum colour { RED, GREEN = 2 };

typedef int (*visitor)(node *);

static inline const char *unrelated(void) { return "} first"; }

#define DEFINE_TWICE(T) \\
  static inline T twice_##T(T x) { return x + x; }

DEFINE_TWICE(int)

DEFINE_TWICE(float)

#endif
"""
ABOVE = """#ifndef ABOVE_H
#define ABOVE_H

#include "base.h"

#if 1
static inline int first(node *list) { return twice_int(list != 0); }

#else
static inline int first(node *list) { return GREEN; }
#endif

#endif
"""


@pytest.fixture
def two_headers(tmp_path, monkeypatch):
    (tmp_path / "base.h").write_text(BASE)
    (tmp_path / "above.h").write_text(ABOVE)
    monkeypatch.setattr(helpers, "_library", lambda: helpers._Library(tmp_path))


def test_only_what_is_reached_in_a_valid_order(two_headers, tmp_path):
    code = "int main(void) { return first(0); } /* twice_float */"
    includes, text = helpers_for(code)
    assert includes == ["stdint.h"]
    for kept in ("<limits.h>", "/* Mentions unrelated", "int64_t value;", "enum colour", "DEFINE_TWICE(int)"):
        assert kept in text
    for dropped in ("unrelated(", "DEFINE_TWICE(float)", "visitor", "base.h", "BASE_H"):
        assert dropped not in text
    run_c(f"#include <stdint.h>\n{text}{code}\n", COMPILERS["kernel"], tmp_path)


def test_a_type_of_function_pointers(two_headers):
    assert "typedef int (*visitor)" in helpers_for("visitor visit;")[1]


def test_system_names_bring_their_headers():
    assert helpers_for("bool f(float x) { return expf(x) > 1; }") == (["math.h", "stdbool.h"], "")
    assert helpers_for("double exp = 1;") == ([], "")
