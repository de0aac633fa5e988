/* Random splits, each with a table of owners that is filled in by dealing out the indices one at a time. */
#ifndef SCHEMES_H
#define SCHEMES_H

#include "harness.h"
#include "split.h"

enum { MAX_EXTENT = 100 };

typedef struct {
  mpiopt_split split;
  int64_t extent, width;
  int count, dims[3], parts;
  unsigned axes;
  int owner[MAX_EXTENT];
} Scheme;

static inline int64_t floor_of(int64_t a, int64_t divisor) {
  return a >= 0 ? a / divisor : -((divisor - 1 - a) / divisor);
}

static inline int64_t cyclic_index(const mpiopt_split *split, int64_t local) {
  return (local / split->width * split->parts + split->part) * split->width + local % split->width;
}

static inline int part_of(Shape shape, const Scheme *scheme, int rank) {
  int part = 0;
  for (int k = 0; k < scheme->count; k++)
    part = part * shape.dims[scheme->dims[k]] + coordinate(shape, rank, scheme->dims[k]);
  return part;
}

static inline void deal_blocks(int64_t extent, int parts, int *owner) {
  for (int part = 0; part < parts; part++)
    for (int64_t i = part; i < extent; i += parts)
      *owner++ = part;
}

/* A scheme over some of the grid dimensions in `allowed`, in any order. */
static inline Scheme random_scheme(const mpiopt_context *ctx, Shape shape, int64_t extent, unsigned allowed,
                                   bool cyclic) {
  Scheme s = {mpiopt_whole(extent), extent, 0, 0, {0, 0, 0}, 1, 0, {0}};
  for (int64_t tries = pick(0, 4); tries > 0; tries--) {
    const int dim = (int)pick(0, shape.rank - 1);
    if ((allowed & ~s.axes) >> dim & 1)
      s.dims[s.count++] = dim, s.axes |= 1u << dim, s.parts *= shape.dims[dim];
  }
  if (s.count == 0)
    return s;
  if (cyclic && pick(0, 1)) {
    s.width = pick(1, 5);
    s.split = mpiopt_cyclic(ctx, extent, s.width, s.count, s.dims[0], s.dims[1], s.dims[2]);
    for (int64_t i = 0; i < extent; i++)
      s.owner[i] = (int)(i / s.width % s.parts);
  } else if (pick(0, 2)) {
    s.split = mpiopt_block(ctx, extent, s.count, s.dims[0], s.dims[1], s.dims[2]);
    deal_blocks(extent, s.parts, s.owner);
  } else {
    const int64_t parent = pick(0, extent + 3 < MAX_EXTENT ? extent + 3 : extent);
    const int64_t stride = pick(1, 3), offset = pick(-5, 5), granule = pick(0, 3);
    int parent_owner[MAX_EXTENT];
    deal_blocks(parent, s.parts, parent_owner);
    s.split = mpiopt_aligned(mpiopt_block(ctx, parent, s.count, s.dims[0], s.dims[1], s.dims[2]), extent, stride,
                             offset, granule);
    for (int64_t i = 0; i < extent; i++) {
      const int64_t position = stride * i + offset;
      s.owner[i] = position < 0 ? 0 : position >= parent * granule ? s.parts - 1 : parent_owner[position / granule];
    }
  }
  int64_t local = 0;
  for (int64_t i = 0; i < extent; i++)
    if (s.owner[i] == part_of(shape, &s, ctx->rank))
      CHECK(i == (s.width ? cyclic_index(&s.split, local) : s.split.first + local)), local++;
  CHECK(s.split.end - s.split.first == local);
  return s;
}

#endif
