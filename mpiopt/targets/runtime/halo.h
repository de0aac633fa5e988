#ifndef MPIOPT_HALO_H
#define MPIOPT_HALO_H

#include "box.h"
#include "plan.h"
#include "reach.h"
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* The view that holds an element: 0 for the tile, else 1 + its side of the tile, as mpiopt_rim numbers them. */
static inline int mpiopt_view_of(const mpiopt_field *field, int count, const int64_t *index) {
  for (int axis = 0; axis < count; axis++)
    if (index[axis] < field->split[axis].first || index[axis] >= field->split[axis].end)
      return 2 * axis + 1 + (index[axis] >= field->split[axis].end);
  return 0;
}

static inline uint64_t mpiopt_offset_in(const mpiopt_view *view, int count, const int64_t *index) {
  uint64_t offset = view->origin;
  for (int axis = 0; axis < count; axis++)
    offset += (uint64_t)index[axis] * view->stride[axis];
  return offset;
}

/* The sub-array at `count` leading global indices, in the tile or its halo. Safe for any index, in range or not. */
static inline void *mpiopt_at(const mpiopt_field *field, int count, const int64_t *index) {
  const int view = mpiopt_view_of(field, count, index);
  const uintptr_t buffer = (uintptr_t)(view ? field->storage : field->tile);
  return (void *)(buffer + (uintptr_t)mpiopt_offset_in(&field->views[view], count, index));
}

static inline void *mpiopt_at1(const mpiopt_field *field, int64_t i) { return mpiopt_at(field, 1, &i); }

static inline void *mpiopt_at2(const mpiopt_field *field, int64_t i, int64_t j) {
  const int64_t index[] = {i, j};
  return mpiopt_at(field, 2, index);
}

static inline void *mpiopt_at3(const mpiopt_field *field, int64_t i, int64_t j, int64_t k) {
  const int64_t index[] = {i, j, k};
  return mpiopt_at(field, 3, index);
}

static inline void *mpiopt_at4(const mpiopt_field *field, int64_t i, int64_t j, int64_t k, int64_t l) {
  const int64_t index[] = {i, j, k, l};
  return mpiopt_at(field, 4, index);
}

static inline void *mpiopt_at5(const mpiopt_field *field, int64_t i, int64_t j, int64_t k, int64_t l, int64_t m) {
  const int64_t index[] = {i, j, k, l, m};
  return mpiopt_at(field, 5, index);
}

static inline void *mpiopt_at6(const mpiopt_field *field, int64_t i, int64_t j, int64_t k, int64_t l, int64_t m,
                               int64_t n) {
  const int64_t index[] = {i, j, k, l, m, n};
  return mpiopt_at(field, 6, index);
}

static inline void *mpiopt_at7(const mpiopt_field *field, int64_t i, int64_t j, int64_t k, int64_t l, int64_t m,
                               int64_t n, int64_t o) {
  const int64_t index[] = {i, j, k, l, m, n, o};
  return mpiopt_at(field, 7, index);
}

static inline void *mpiopt_at8(const mpiopt_field *field, int64_t i, int64_t j, int64_t k, int64_t l, int64_t m,
                               int64_t n, int64_t o, int64_t p) {
  const int64_t index[] = {i, j, k, l, m, n, o, p};
  return mpiopt_at(field, 8, index);
}

/* Sets a need's box to what the rank at `coords` needs, and says whether that is anything. */
static inline bool mpiopt_evaluate(const mpiopt_field *field, mpiopt_demand *need, const int64_t *coords) {
  for (int axis = 0; axis < field->rank; axis++) {
    need->box.on[axis] = mpiopt_image(field->plan->ctx, &need->reach[axis], coords, field->split[axis].extent);
    if (need->box.on[axis].lo >= need->box.on[axis].hi) {
      need->box.on[0].lo = need->box.on[0].hi = 0;
      return false;
    }
  }
  return true;
}

/* The storage is the hull of the needs minus the tile: a dense slab for each side, whole along unsplit axes. */
static inline void mpiopt_lay_out_halo(mpiopt_field *field) {
  int64_t hull[2 * MPIOPT_MAX_RANK] = {0}, tile[2 * MPIOPT_MAX_RANK] = {0}, slab[2 * MPIOPT_MAX_RANK];
  mpiopt_demand *needs = (mpiopt_demand *)field->needs.items;
  for (int n = 0, filled = 0; n < field->needs.count; n++) {
    if (!mpiopt_evaluate(field, &needs[n], field->plan->ctx->coords))
      continue;
    for (int axis = 0; axis < field->rank; axis++) {
      const mpiopt_span own = {field->split[axis].first, field->split[axis].end};
      const mpiopt_span span = field->split[axis].axes ? needs[n].box.on[axis] : own;
      tile[2 * axis] = own.lo, tile[2 * axis + 1] = own.hi;
      hull[2 * axis] = filled ? mpiopt_min(hull[2 * axis], span.lo) : span.lo;
      hull[2 * axis + 1] = mpiopt_max(hull[2 * axis + 1], span.hi);
    }
    filled++;
  }
  field->bytes = 0;
  for (int side = 0; side < 2 * field->rank; side++) {
    mpiopt_rim(field->rank, side, hull, tile, slab);
    field->bytes = mpiopt_make_view(field, &field->views[1 + side], slab, field->bytes);
  }
}

/* Joins the field's last two boxes if they are halves of one, cut across `axis`. */
static inline void mpiopt_join_boxes(mpiopt_field *field, int axis) {
  if (field->boxes.count < 2)
    return;
  mpiopt_box *last = (mpiopt_box *)field->boxes.items + field->boxes.count - 1, joined = *last;
  joined.on[axis] = last[-1].on[axis];
  if (joined.on[axis].hi == last->on[axis].lo && memcmp(&joined, &last[-1], sizeof joined) == 0) {
    last[-1].on[axis].hi = last->on[axis].hi;
    field->boxes.count--;
  }
}

/* Lists the union of the needs within `tile` as disjoint boxes, by cutting each axis wherever a need begins or ends. */
__attribute__((noinline))
static void mpiopt_sweep(mpiopt_field *field, const mpiopt_box *tile, int axis, mpiopt_box *box) {
  if (axis == field->rank) {
    *(mpiopt_box *)mpiopt_append(field->plan->ctx, &field->boxes, sizeof *box) = *box;
    return;
  }
  mpiopt_span *cut = &box->on[axis];
  for (cut->lo = tile->on[axis].lo; cut->lo < tile->on[axis].hi; cut->lo = cut->hi) {
    bool needed = false;
    cut->hi = tile->on[axis].hi;
    for (int n = 0; n < field->needs.count; n++) {
      const mpiopt_span *need = ((const mpiopt_demand *)field->needs.items)[n].box.on;
      int inside = 0;
      while (inside <= axis && need[inside].lo <= box->on[inside].lo && box->on[inside].lo < need[inside].hi)
        inside++;
      if (inside > axis)
        needed = true, cut->hi = mpiopt_min(cut->hi, need[axis].hi);
      else if (inside == axis && need[axis].lo > cut->lo)
        cut->hi = mpiopt_min(cut->hi, need[axis].lo);
    }
    if (needed) {
      mpiopt_sweep(field, tile, axis + 1, box);
      mpiopt_join_boxes(field, axis);
    }
  }
}

static inline void mpiopt_add_halo_copies(mpiopt_field *field, mpiopt_stage stage, const int64_t *sender,
                                          const int64_t *receiver) {
  mpiopt_box tile, box = {{{0, 0}}};
  for (int axis = 0; axis < field->rank; axis++)
    tile.on[axis] = mpiopt_block_at(field->plan->ctx, &field->split[axis], sender);
  for (int n = 0; n < field->needs.count; n++)
    mpiopt_evaluate(field, (mpiopt_demand *)field->needs.items + n, receiver);
  field->boxes.count = 0;
  mpiopt_sweep(field, &tile, 0, &box);
  for (int b = 0; b < field->boxes.count; b++) {
    const mpiopt_span *spans = ((const mpiopt_box *)field->boxes.items)[b].on;
    int64_t corner[MPIOPT_MAX_RANK];
    for (int axis = 0; axis < field->rank; axis++)
      corner[axis] = spans[axis].lo;
    const mpiopt_view *view = &field->views[mpiopt_view_of(field, field->rank, corner)];
    mpiopt_copy *copy = mpiopt_add_copy(field, stage);
    copy->from.offset = copy->to.offset = (int64_t)mpiopt_offset_in(view, field->rank, corner);
    for (int axis = field->rank - 1; axis >= 0; axis--)
      mpiopt_add_loop(copy, spans[axis].hi - spans[axis].lo, (int64_t)view->stride[axis], (int64_t)view->stride[axis]);
  }
}

/* Adds an array whose tile stays where it is, with storage only for what arrives. One mpiopt_split for each axis. */
static inline mpiopt_field *mpiopt_add_halo(mpiopt_plan *plan, int64_t element_bytes, int rank, ...) {
  va_list splits;
  va_start(splits, rank);
  mpiopt_field *field = mpiopt_add_field(plan, element_bytes, rank, splits);
  va_end(splits);
  field->lay_out = mpiopt_lay_out_halo, field->add_copies = mpiopt_add_halo_copies;
  return field;
}

#endif
