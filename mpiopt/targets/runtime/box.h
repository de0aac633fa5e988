#ifndef MPIOPT_BOX_H
#define MPIOPT_BOX_H

#include "index.h"
#include <stdbool.h>
#include <stdint.h>

#define MPIOPT_MAX_RANK 8

/* One of the 2 * rank sides that tile `outer` minus `inner`, or false if it is empty. Boxes are {lo0, hi0, lo1, ...}.
   Sides 2a and 2a + 1 lie below and above `inner` on axis a; they span `inner` on earlier axes, `outer` on later. */
static inline bool mpiopt_rim(int rank, int side, const int64_t *outer, const int64_t *inner, int64_t *part) {
  bool filled = true;
  for (int axis = 0; axis < rank; axis++) {
    const int64_t first = outer[2 * axis], end = outer[2 * axis + 1];
    const int64_t lo = mpiopt_clamp(inner[2 * axis], first, end), hi = mpiopt_clamp(inner[2 * axis + 1], lo, end);
    part[2 * axis] = side <= 2 * axis ? first : side == 2 * axis + 1 ? hi : lo;
    part[2 * axis + 1] = side == 2 * axis ? lo : side <= 2 * axis + 1 ? end : hi;
    filled &= part[2 * axis] < part[2 * axis + 1];
  }
  return filled;
}

#endif
