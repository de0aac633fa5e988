#ifndef MPIOPT_INDEX_H
#define MPIOPT_INDEX_H

#include <stdint.h>

static inline int64_t mpiopt_min(int64_t a, int64_t b) { return a < b ? a : b; }

static inline int64_t mpiopt_max(int64_t a, int64_t b) { return a > b ? a : b; }

static inline int64_t mpiopt_clamp(int64_t a, int64_t lo, int64_t hi) { return mpiopt_min(mpiopt_max(a, lo), hi); }

/* Rounds down; divisor > 0. */
static inline int64_t mpiopt_floordiv(int64_t a, int64_t divisor) { return a / divisor - (a % divisor < 0); }

/* In [0, divisor); divisor > 0. */
static inline int64_t mpiopt_mod(int64_t a, int64_t divisor) { return a % divisor + (a % divisor < 0 ? divisor : 0); }

#endif
