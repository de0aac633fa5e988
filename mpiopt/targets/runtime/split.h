#ifndef MPIOPT_SPLIT_H
#define MPIOPT_SPLIT_H

#include "context.h"
#include "index.h"
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

/* Who owns what along one axis of an array. */
typedef struct {
  int64_t first, end; /* this rank's global indices; under a block-cyclic scheme, its local ones */
  int64_t extent;
  int64_t parts, part;             /* how many coordinates share the axis, and this rank's */
  int64_t quotient, remainder;     /* of the parent's extent by `parts`; a plain block scheme is its own parent */
  int64_t stride, offset, granule; /* index i lives with index (stride * i + offset) / granule of the parent */
  int64_t width;                   /* of a block-cyclic scheme, else 0 */
  uint32_t axes, order;            /* the grid dimensions: as bits, and as hexadecimal digits 1 + dim, major first */
} mpiopt_split;

static inline mpiopt_split mpiopt_whole(int64_t extent) {
  const mpiopt_split split = {0, extent, extent, 1, 0, extent, 0, 1, 0, 1, 0, 0, 0};
  return split;
}

/* Where a coordinate's block begins, and the one before it ends. */
static inline int64_t mpiopt_boundary(const mpiopt_split *split, int64_t part) {
  if (part == 0 || part == split->parts)
    return part == 0 ? 0 : split->extent;
  const int64_t parent = part * split->quotient + mpiopt_min(part, split->remainder);
  return mpiopt_clamp(-mpiopt_floordiv(split->offset - parent * split->granule, split->stride), 0, split->extent);
}

/* The coordinate whose block holds an index. */
static inline int64_t mpiopt_owner(const mpiopt_split *split, int64_t index) {
  const int64_t position = split->stride * index + split->offset;
  if (position < 0 || position >= (split->parts * split->quotient + split->remainder) * split->granule)
    return position < 0 ? 0 : split->parts - 1;
  const int64_t parent = position / split->granule, larger = split->quotient + 1;
  return parent < split->remainder * larger ? parent / larger : (parent - split->remainder) / split->quotient;
}

static inline mpiopt_split mpiopt_split_over(const mpiopt_context *ctx, int64_t extent, int count, va_list dims) {
  mpiopt_split split = mpiopt_whole(extent);
  for (int k = 0; k < count; k++) {
    const int dim = va_arg(dims, int);
    split.axes |= 1u << dim;
    split.order = split.order << 4 | (uint32_t)(dim + 1);
    split.parts *= ctx->dims[dim];
    split.part = split.part * ctx->dims[dim] + ctx->coords[dim];
  }
  return split;
}

/* One block for each coordinate along `count` grid dimensions, major first. The first blocks take the remainder. */
static inline mpiopt_split mpiopt_block(const mpiopt_context *ctx, int64_t extent, int count, ...) {
  va_list dims;
  va_start(dims, count);
  mpiopt_split split = mpiopt_split_over(ctx, extent, count, dims);
  va_end(dims);
  split.quotient = extent / split.parts;
  split.remainder = extent % split.parts;
  split.first = mpiopt_boundary(&split, split.part);
  split.end = mpiopt_boundary(&split, split.part + 1);
  return split;
}

/* An axis whose index i lives with index (stride * i + offset) / granule of a block scheme.
   Indices before the parent belong to the first coordinate, and those past it to the last. */
static inline mpiopt_split mpiopt_aligned(mpiopt_split parent, int64_t extent, int64_t stride, int64_t offset,
                                          int64_t granule) {
  mpiopt_split split = parent;
  split.extent = extent, split.stride = stride, split.offset = offset, split.granule = granule;
  split.first = mpiopt_boundary(&split, split.part);
  split.end = mpiopt_boundary(&split, split.part + 1);
  return split;
}

/* Blocks of `width`, dealt in turn to the coordinates along `count` grid dimensions, major first. */
static inline mpiopt_split mpiopt_cyclic(const mpiopt_context *ctx, int64_t extent, int64_t width, int count, ...) {
  va_list dims;
  va_start(dims, count);
  mpiopt_split split = mpiopt_split_over(ctx, extent, count, dims);
  va_end(dims);
  const int64_t round = width * split.parts;
  split.width = width;
  split.end = extent / round * width + mpiopt_clamp(extent % round - split.part * width, 0, width);
  return split;
}

/* The coordinate that a position in the grid has under a split. */
static inline int64_t mpiopt_part_at(const mpiopt_context *ctx, const mpiopt_split *split, const int64_t *coords) {
  int64_t part = 0, weight = 1;
  for (uint32_t order = split->order; order; order >>= 4) {
    part += weight * coords[(order & 15) - 1];
    weight *= ctx->dims[(order & 15) - 1];
  }
  return part;
}

/* Moves a position along the split's grid dimensions to the given coordinate. */
static inline void mpiopt_move_to(const mpiopt_context *ctx, const mpiopt_split *split, int64_t part, int64_t *coords) {
  for (uint32_t order = split->order; order; order >>= 4) {
    coords[(order & 15) - 1] = part % ctx->dims[(order & 15) - 1];
    part /= ctx->dims[(order & 15) - 1];
  }
}

/* The rank that lies so many places after this one along a split, going round at its end. */
static inline int mpiopt_rank_along(const mpiopt_context *ctx, const mpiopt_split *split, int64_t places) {
  int64_t coords[MPIOPT_MAX_GRID_RANK], rank = 0;
  memcpy(coords, ctx->coords, sizeof coords);
  mpiopt_move_to(ctx, split, (split->part + places) % split->parts, coords);
  for (int dim = 0; dim < ctx->grid_rank; dim++)
    rank = rank * ctx->dims[dim] + coords[dim];
  return (int)rank;
}

#endif
