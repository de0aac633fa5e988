#ifndef MPIOPT_WINDOW_H
#define MPIOPT_WINDOW_H

#include "box.h"
#include "plan.h"
#include "reach.h"
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>

/* The first `width` indices of each `period` from lo on, up to hi. All of them if the two are equal. */
typedef struct {
  int64_t lo, hi, width, period;
} mpiopt_comb;

/* What the rank at `coords` needs of an axis of `extent`. */
static inline mpiopt_comb mpiopt_comb_at(const mpiopt_context *ctx, const mpiopt_reach *reach, const int64_t *coords,
                                         int64_t extent) {
  const mpiopt_split *split = &reach->split;
  if (split->width && split->parts > 1) {
    const mpiopt_comb cyclic = {mpiopt_part_at(ctx, split, coords) * split->width, mpiopt_min(split->extent, extent),
                                split->width, split->width * split->parts};
    return cyclic;
  }
  const mpiopt_span span = mpiopt_image(ctx, reach, coords, extent);
  const mpiopt_comb block = {span.lo, span.hi, 1, 1};
  return block;
}

/* How many indices of a comb come before `index`. */
static inline int64_t mpiopt_count_before(mpiopt_comb comb, int64_t index) {
  const int64_t distance = mpiopt_max(index - comb.lo, 0);
  return distance / comb.period * comb.width + mpiopt_min(distance % comb.period, comb.width);
}

/* The first run of a comb's indices at or after `index`, which is at least comb.lo. */
static inline mpiopt_span mpiopt_next_run(mpiopt_comb comb, int64_t index) {
  const int64_t phase = (index - comb.lo) % comb.period;
  const int64_t tooth = index - phase + (phase < comb.width ? 0 : comb.period);
  const mpiopt_span run = {mpiopt_max(index, tooth),
                           comb.width == comb.period ? comb.hi : mpiopt_min(tooth + comb.width, comb.hi)};
  return run;
}

/* The distance after which two combs repeat together, or `limit` if that is less. */
static inline int64_t mpiopt_common_period(mpiopt_comb a, mpiopt_comb b, int64_t limit) {
  int64_t divisor = a.period;
  for (int64_t rest = b.period, next; rest; divisor = rest, rest = next)
    next = divisor % rest;
  return a.period / divisor > limit / b.period ? limit : a.period / divisor * b.period;
}

/* Extends the plan's last copy, which covers the axes after `axis`, to what is both held and wanted on the others.
   On each axis that is a first run, the runs of one common period each repeated, and the runs that are left over. */
__attribute__((noinline))
static void mpiopt_add_runs(mpiopt_field *field, const mpiopt_comb *held, const mpiopt_comb *wanted, int axis) {
  mpiopt_list *copies = &field->plan->copies;
  if (axis < 0)
    return;
  const mpiopt_copy inner = ((const mpiopt_copy *)copies->items)[--copies->count];
  const mpiopt_comb from = held[axis], to = wanted[axis];
  const int64_t from_stride = (int64_t)field->views[0].stride[axis], to_stride = (int64_t)field->views[1].stride[axis];
  const int64_t end = mpiopt_min(from.hi, to.hi), period = mpiopt_common_period(from, to, mpiopt_max(end, 1));
  const int64_t start = mpiopt_max(from.lo, to.lo);
  int64_t repeats = 1, period_end = -1; /* both set by the first run, which lies within a period of the start */
  for (int64_t index = start; index < end && (period_end >= 0 || index < start + period);) {
    const mpiopt_span a = mpiopt_next_run(from, index), b = mpiopt_next_run(to, index);
    const int64_t lo = mpiopt_max(a.lo, b.lo), hi = mpiopt_min(a.hi, b.hi);
    if (repeats > 1 && lo >= period_end) {
      index = period_end + (repeats - 1) * period, repeats = 1;
      continue;
    }
    index = mpiopt_max(lo, hi);
    if (lo >= hi)
      continue;
    mpiopt_copy *copy = mpiopt_add_copy(field, inner.stage);
    *copy = inner;
    copy->from.offset += mpiopt_count_before(from, lo) * from_stride;
    copy->to.offset += mpiopt_count_before(to, lo) * to_stride;
    mpiopt_add_loop(copy, hi - lo, from_stride, to_stride);
    if (repeats > 1)
      mpiopt_add_loop(copy, repeats, period / from.period * from.width * from_stride,
                      period / to.period * to.width * to_stride);
    mpiopt_add_runs(field, held, wanted, axis - 1);
    if (period_end < 0)
      period_end = hi + period, repeats = mpiopt_max((end - hi) / period, 1);
  }
}

static inline void mpiopt_add_window_copies(mpiopt_field *field, mpiopt_stage stage, const int64_t *sender,
                                            const int64_t *receiver) {
  const mpiopt_context *ctx = field->plan->ctx;
  const mpiopt_demand *need = (const mpiopt_demand *)field->needs.items;
  mpiopt_comb held[MPIOPT_MAX_RANK], wanted[MPIOPT_MAX_RANK];
  for (int axis = 0; axis < field->rank; axis++) {
    const mpiopt_reach owned = mpiopt_owned(field->split[axis]);
    held[axis] = mpiopt_comb_at(ctx, &owned, sender, owned.split.extent);
    wanted[axis] = mpiopt_comb_at(ctx, &need->reach[axis], receiver, owned.split.extent);
  }
  mpiopt_add_copy(field, stage);
  mpiopt_add_runs(field, held, wanted, field->rank - 1);
}

/* The storage is the need's dense box, into which this rank copies its own part. */
static inline void mpiopt_lay_out_window(mpiopt_field *field) {
  const mpiopt_context *ctx = field->plan->ctx;
  mpiopt_demand *need = (mpiopt_demand *)field->needs.items;
  int64_t box[2 * MPIOPT_MAX_RANK];
  for (int axis = 0; axis < field->rank; axis++) {
    const mpiopt_comb wanted = mpiopt_comb_at(ctx, &need->reach[axis], ctx->coords, field->split[axis].extent);
    need->box.on[axis].lo = box[2 * axis] = need->reach[axis].split.width ? 0 : wanted.lo;
    need->box.on[axis].hi = box[2 * axis + 1] = box[2 * axis] + mpiopt_count_before(wanted, wanted.hi);
  }
  field->bytes = mpiopt_make_view(field, &field->views[1], box, 0);
  mpiopt_add_window_copies(field, MPIOPT_KEEP, ctx->coords, ctx->coords);
}

/* Adds an array of which each rank gets a dense copy of one need. One mpiopt_split for each axis. */
static inline mpiopt_field *mpiopt_add_window(mpiopt_plan *plan, int64_t element_bytes, int rank, ...) {
  va_list splits;
  va_start(splits, rank);
  mpiopt_field *field = mpiopt_add_field(plan, element_bytes, rank, splits);
  va_end(splits);
  field->lay_out = mpiopt_lay_out_window, field->add_copies = mpiopt_add_window_copies;
  return field;
}

#endif
