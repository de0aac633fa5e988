#ifndef MPIOPT_PLAN_H
#define MPIOPT_PLAN_H

#include "box.h"
#include "context.h"
#include "copy.h"
#include "reach.h"
#include "split.h"
#include <mpi.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

/* An array that grows, and keeps its memory when emptied. */
typedef struct {
  void *items;
  int count, capacity;
} mpiopt_list;

static inline void *mpiopt_append(const mpiopt_context *ctx, mpiopt_list *list, int64_t item_bytes) {
  if (list->count == list->capacity) {
    list->capacity = 2 * list->capacity + 4;
    list->items = mpiopt_resize(ctx, list->items, list->capacity * item_bytes);
  }
  return (char *)list->items + list->count++ * item_bytes;
}

typedef struct {
  mpiopt_span on[MPIOPT_MAX_RANK];
} mpiopt_box;

/* A box of an array that each rank needs. */
typedef struct {
  mpiopt_reach reach[MPIOPT_MAX_RANK];
  mpiopt_box box; /* for the rank that it was last evaluated for */
} mpiopt_demand;

/* Where a dense box of an array lies: an element is at origin + the sum of index * stride, modulo 2^64. */
typedef struct {
  uint64_t origin, stride[MPIOPT_MAX_RANK];
} mpiopt_view;

/* An array in a plan. */
typedef struct mpiopt_field {
  int64_t bytes; /* of the storage that it needs; known once the plan is committed */
  char *tile, *storage;
  struct mpiopt_plan *plan;
  struct mpiopt_field *next;
  void (*lay_out)(struct mpiopt_field *);
  void (*add_copies)(struct mpiopt_field *, mpiopt_stage, const int64_t *sender, const int64_t *receiver);
  int64_t element_bytes;
  int rank;
  unsigned axes; /* the grid dimensions that split it; it is replicated along the others */
  mpiopt_list needs, boxes;
  mpiopt_split split[MPIOPT_MAX_RANK];
  mpiopt_view views[2 * MPIOPT_MAX_RANK + 1]; /* the tile, then the storage */
} mpiopt_field;

typedef struct {
  mpiopt_place place;
  int bytes, peer;
  char *previous; /* a persistent request, if any, is bound to this address */
  MPI_Request persistent;
} mpiopt_message;

/* An exchange: described once, without communication, and started any number of times. */
typedef struct mpiopt_plan {
  mpiopt_context *ctx;
  int slot, tag, field_count, receive_count;
  mpiopt_field *fields;
  void (*route)(struct mpiopt_plan *);  /* derives the messages */
  void (*launch)(struct mpiopt_plan *); /* posts them */
  mpiopt_list peers, copies, messages, requests; /* receives come before sends */
  char *packed;                                  /* the messages that are not contiguous in place */
  int64_t packed_bytes;
  bool buffered, partitioned; /* a buffered plan sends no message in place */
} mpiopt_plan;

static inline void mpiopt_free_requests(mpiopt_plan *plan) {
  mpiopt_message *messages = (mpiopt_message *)plan->messages.items;
  for (int m = 0; m < plan->messages.count; m++)
    if (messages[m].persistent != MPI_REQUEST_NULL)
      MPI_Request_free(&messages[m].persistent);
}

static inline void mpiopt_free_plan(void *state) {
  mpiopt_plan *plan = (mpiopt_plan *)state;
  mpiopt_free_requests(plan);
  free(plan->peers.items), free(plan->copies.items), free(plan->messages.items), free(plan->requests.items);
}

static inline void mpiopt_free_field(void *state) {
  mpiopt_field *field = (mpiopt_field *)state;
  free(field->needs.items), free(field->boxes.items);
}

/* Begins to describe an exchange, in the memory of the slot's last one. */
static inline mpiopt_plan *mpiopt_plan_begin(mpiopt_context *ctx, int slot, void (*route)(mpiopt_plan *)) {
  mpiopt_plan *plan = (mpiopt_plan *)mpiopt_keep(ctx, mpiopt_free_plan, slot, sizeof *plan);
  mpiopt_free_requests(plan);
  plan->ctx = ctx, plan->slot = slot, plan->tag = 1 + slot % 32000, plan->route = route;
  plan->fields = NULL, plan->buffered = plan->partitioned = false;
  plan->packed_bytes = plan->field_count = plan->copies.count = plan->messages.count = plan->requests.count = 0;
  return plan;
}

/* Makes a view of a dense box that begins `offset` bytes into its buffer, and returns where it ends. */
static inline int64_t mpiopt_make_view(const mpiopt_field *field, mpiopt_view *view, const int64_t *box,
                                       int64_t offset) {
  int64_t bytes = field->element_bytes;
  view->origin = (uint64_t)offset;
  for (int axis = field->rank - 1; axis >= 0; axis--) {
    view->stride[axis] = (uint64_t)bytes;
    view->origin -= (uint64_t)box[2 * axis] * (uint64_t)bytes;
    bytes *= box[2 * axis + 1] - box[2 * axis];
  }
  return offset + bytes;
}

static inline mpiopt_field *mpiopt_add_field(mpiopt_plan *plan, int64_t element_bytes, int rank, va_list splits) {
  const int64_t key = ((int64_t)plan->field_count++ << 32) + plan->slot;
  mpiopt_field *field = (mpiopt_field *)mpiopt_keep(plan->ctx, mpiopt_free_field, key, sizeof *field);
  field->plan = plan, field->next = plan->fields, plan->fields = field;
  field->element_bytes = element_bytes, field->rank = rank, field->axes = 0, field->needs.count = 0;
  int64_t tile[2 * MPIOPT_MAX_RANK];
  for (int axis = 0; axis < rank; axis++) {
    field->split[axis] = va_arg(splits, mpiopt_split);
    field->axes |= field->split[axis].axes;
    tile[2 * axis] = field->split[axis].first, tile[2 * axis + 1] = field->split[axis].end;
  }
  mpiopt_make_view(field, &field->views[0], tile, 0);
  return field;
}

/* Says that each rank needs a box of the array: one mpiopt_reach for each axis. Several needs form a union. */
static inline void mpiopt_need(mpiopt_field *field, ...) {
  mpiopt_demand *need = (mpiopt_demand *)mpiopt_append(field->plan->ctx, &field->needs, sizeof *need);
  va_list reaches;
  va_start(reaches, field);
  for (int axis = 0; axis < field->rank; axis++)
    need->reach[axis] = va_arg(reaches, mpiopt_reach);
  va_end(reaches);
}

/* Adds the copy of one element, for mpiopt_add_loop to grow. */
static inline mpiopt_copy *mpiopt_add_copy(mpiopt_field *field, mpiopt_stage stage) {
  mpiopt_copy *copy = (mpiopt_copy *)mpiopt_append(field->plan->ctx, &field->plan->copies, sizeof *copy);
  const mpiopt_place tile = {&field->tile, 0}, storage = {&field->storage, 0};
  copy->stage = stage, copy->from = tile, copy->to = storage;
  copy->depth = 0, copy->bytes = copy->run = field->element_bytes;
  return copy;
}

/* Makes one message of the copies from `first` on, and returns its size. If they amount to one contiguous run and
   `in_place` allows it, the message is that run and they are dropped. Otherwise they get room in the pack buffer. */
static inline int64_t mpiopt_place_message(mpiopt_plan *plan, int first, bool in_place, mpiopt_place *place) {
  mpiopt_copy *copies = (mpiopt_copy *)plan->copies.items;
  const mpiopt_place packed = {&plan->packed, plan->packed_bytes};
  int64_t bytes = 0;
  *place = packed;
  for (int c = first; c < plan->copies.count; c++) {
    const bool sent = copies[c].stage == MPIOPT_PACK;
    const mpiopt_place array = sent ? copies[c].from : copies[c].to, message = {packed.buffer, packed.offset + bytes};
    if (c == first)
      *place = array;
    in_place &= copies[c].depth == 0 && array.buffer == place->buffer && array.offset == place->offset + bytes;
    in_place &= !(sent && plan->buffered);
    *(sent ? &copies[c].to : &copies[c].from) = message;
    bytes += copies[c].bytes;
  }
  if (in_place)
    plan->copies.count = first;
  else
    *place = packed, plan->packed_bytes += bytes;
  return bytes;
}

static inline void mpiopt_add_message(mpiopt_plan *plan, mpiopt_place place, int64_t bytes, int peer) {
  const mpiopt_message message = {place, (int)bytes, peer, NULL, MPI_REQUEST_NULL};
  *(mpiopt_message *)mpiopt_append(plan->ctx, &plan->messages, sizeof message) = message;
}

static inline void mpiopt_add_request(mpiopt_plan *plan) {
  *(MPI_Request *)mpiopt_append(plan->ctx, &plan->requests, sizeof(MPI_Request)) = MPI_REQUEST_NULL;
}

/* Makes each start copy what it sends, so that the tiles may be overwritten before the wait. */
static inline void mpiopt_plan_buffer(mpiopt_plan *plan) { plan->buffered = true; }

/* Ends the description: sizes each field's storage and derives the messages. */
static inline void mpiopt_plan_commit(mpiopt_plan *plan) {
  for (mpiopt_field *field = plan->fields; field; field = field->next)
    field->lay_out(field);
  plan->route(plan);
  if (plan->packed_bytes) /* the helpers' own slots are negative */
    plan->packed = (char *)mpiopt_cached(plan->ctx, -3 - plan->slot, plan->packed_bytes);
}

/* Gives a field its storage, of field->bytes. */
static inline void mpiopt_attach(mpiopt_field *field, void *storage) { field->storage = (char *)storage; }

static inline void mpiopt_attach_cached(mpiopt_context *ctx, int slot, mpiopt_field *field) {
  mpiopt_attach(field, mpiopt_cached(ctx, slot, field->bytes));
}

/* Names this rank's tile, which may change from one start to the next. */
static inline void mpiopt_source(mpiopt_field *field, const void *tile) { field->tile = (char *)(uintptr_t)tile; }

static inline void mpiopt_run_copies(const mpiopt_plan *plan, mpiopt_stage stage) {
  const mpiopt_copy *copies = (const mpiopt_copy *)plan->copies.items;
  for (int c = 0; c < plan->copies.count; c++)
    if (copies[c].stage == stage)
      mpiopt_copy_nest(&copies[c], copies[c].depth, mpiopt_address(copies[c].from), mpiopt_address(copies[c].to));
}

/* Posts the receives, then the sends. Until the wait, the tile may only be read and the storage not be touched. */
static inline void mpiopt_start(mpiopt_plan *plan) {
  mpiopt_run_copies(plan, MPIOPT_PACK);
  plan->launch(plan);
  mpiopt_run_copies(plan, MPIOPT_KEEP);
}

/* Hidden from gcc, which takes MPICH's constant for an array that is too short. */
static inline MPI_Status *mpiopt_no_statuses(void) {
  MPI_Status *volatile ignore = MPI_STATUSES_IGNORE;
  return ignore;
}

static inline void mpiopt_test_all(const mpiopt_context *ctx, const mpiopt_list *requests) {
  int done;
  mpiopt_check(ctx->kernel, MPI_Testall(requests->count, (MPI_Request *)requests->items, &done, mpiopt_no_statuses()));
}

static inline void mpiopt_wait_all(const mpiopt_context *ctx, const mpiopt_list *requests) {
  mpiopt_check(ctx->kernel, MPI_Waitall(requests->count, (MPI_Request *)requests->items, mpiopt_no_statuses()));
}

#ifndef MPIOPT_POLL_POINTS
#define MPIOPT_POLL_POINTS (1 << 17) /* How many points are computed between two polls. */
#endif

/* How many trips of so many points each lie between two polls. */
static inline int64_t mpiopt_poll_every(int64_t points, int64_t multiple) {
  return mpiopt_max(MPIOPT_POLL_POINTS / mpiopt_max(points, 1) / multiple, 1) * multiple;
}

/* Lets the library move the messages on. */
static inline void mpiopt_poll(mpiopt_plan *plan) {
  if (!plan->partitioned)
    mpiopt_test_all(plan->ctx, &plan->requests);
  else /* MPICH 4.0's MPI_Testall fails on partitioned requests */
    for (int m = 0, done; m < plan->requests.count; m++)
      mpiopt_check(plan->ctx->kernel, MPI_Test((MPI_Request *)plan->requests.items + m, &done, MPI_STATUS_IGNORE));
}

static inline void mpiopt_wait(mpiopt_plan *plan) {
  mpiopt_wait_all(plan->ctx, &plan->requests);
  mpiopt_run_copies(plan, MPIOPT_UNPACK);
}

#endif
