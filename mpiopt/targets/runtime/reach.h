#ifndef MPIOPT_REACH_H
#define MPIOPT_REACH_H

#include "index.h"
#include "split.h"
#include <stdint.h>

/* The indices from lo up to, but without, hi. */
typedef struct {
  int64_t lo, hi;
} mpiopt_span;

/* Which indices of an axis a rank needs, in a form that any rank can evaluate for any other: the hull of
   (scale * i + b) / divisor, for below <= b <= above and the i in [lo, hi) that the rank owns of `split`. */
typedef struct {
  mpiopt_split split;
  int64_t lo, hi, scale, below, above, divisor;
} mpiopt_reach;

static inline mpiopt_reach mpiopt_mapped(mpiopt_split split, int64_t lo, int64_t hi, int64_t scale, int64_t below,
                                         int64_t above, int64_t divisor) {
  const mpiopt_reach reach = {split, mpiopt_max(lo, 0), mpiopt_min(hi, split.extent), scale, below, above, divisor};
  return reach;
}

static inline mpiopt_reach mpiopt_shifted(mpiopt_split split, int64_t lo, int64_t hi, int64_t below, int64_t above) {
  return mpiopt_mapped(split, lo, hi, 1, below, above, 1);
}

/* Just what a rank owns. No other reach may name a block-cyclic split. */
static inline mpiopt_reach mpiopt_owned(mpiopt_split split) { return mpiopt_shifted(split, 0, split.extent, 0, 0); }

/* The same indices on every rank. */
static inline mpiopt_reach mpiopt_range(int64_t lo, int64_t hi) {
  return mpiopt_shifted(mpiopt_whole(1), 0, 1, lo, hi - 1);
}

static inline mpiopt_span mpiopt_block_at(const mpiopt_context *ctx, const mpiopt_split *split, const int64_t *coords) {
  const int64_t part = mpiopt_part_at(ctx, split, coords);
  mpiopt_span block = {split->first, split->end};
  if (part != split->part)
    block.lo = mpiopt_boundary(split, part), block.hi = mpiopt_boundary(split, part + 1);
  return block;
}

/* What the rank at `coords` needs of an axis of `extent`. */
static inline mpiopt_span mpiopt_image(const mpiopt_context *ctx, const mpiopt_reach *reach, const int64_t *coords,
                                       int64_t extent) {
  mpiopt_span image = {0, 0};
  const mpiopt_span block = mpiopt_block_at(ctx, &reach->split, coords);
  const int64_t first = mpiopt_max(block.lo, reach->lo), last = mpiopt_min(block.hi, reach->hi) - 1;
  if (first <= last && reach->below <= reach->above) {
    const int64_t a = reach->scale * first, b = reach->scale * last;
    image.lo = mpiopt_max(mpiopt_floordiv(mpiopt_min(a, b) + reach->below, reach->divisor), 0);
    image.hi = mpiopt_min(mpiopt_floordiv(mpiopt_max(a, b) + reach->above, reach->divisor) + 1, extent);
  }
  return image;
}

/* Indices of the reach's split, of which each rank that needs some of [first, end) owns at least one. */
static inline mpiopt_span mpiopt_preimage(const mpiopt_reach *reach, int64_t first, int64_t end) {
  mpiopt_span span = {reach->lo, reach->hi};
  if (reach->scale != 0) {
    const int64_t step = reach->scale > 0 ? reach->scale : -reach->scale;
    const int64_t a = mpiopt_floordiv(first * reach->divisor - reach->above, step);
    const int64_t b = mpiopt_floordiv(end * reach->divisor - 1 - reach->below, step);
    span.lo = mpiopt_max(span.lo, reach->scale > 0 ? a : -b);
    span.hi = mpiopt_min(span.hi, (reach->scale > 0 ? b : -a) + 1);
  }
  return span;
}

#endif
