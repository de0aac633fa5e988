#ifndef MPIOPT_NEIGHBOURS_H
#define MPIOPT_NEIGHBOURS_H

#include "plan.h"
#include "reach.h"
#include "split.h"
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Adds to the plan's sorted set of peers all ranks that agree with `coords` outside the grid dimensions in `axes`. */
__attribute__((noinline))
static void mpiopt_add_peers(mpiopt_plan *plan, const int64_t *coords, unsigned axes, int dim, int64_t rank) {
  const mpiopt_context *ctx = plan->ctx;
  if (dim < ctx->grid_rank) {
    const bool any = axes >> dim & 1;
    for (int64_t c = any ? 0 : coords[dim]; c < (any ? ctx->dims[dim] : coords[dim] + 1); c++)
      mpiopt_add_peers(plan, coords, axes, dim + 1, rank * ctx->dims[dim] + c);
    return;
  }
  int *peers = (int *)plan->peers.items, k = plan->peers.count;
  while (k > 0 && peers[k - 1] > rank)
    k--;
  if (rank == ctx->rank || (k > 0 && peers[k - 1] == rank))
    return;
  mpiopt_append(ctx, &plan->peers, sizeof(int));
  peers = (int *)plan->peers.items;
  memmove(peers + k + 1, peers + k, (size_t)(plan->peers.count - 1 - k) * sizeof(int));
  peers[k] = (int)rank;
}

/* Adds the ranks that may be sent to, or received from, for one need. Each axis of the array that is split in blocks
   narrows the search to the owners of a span of indices; `open` has the grid dimensions that none has narrowed. */
__attribute__((noinline))
static void mpiopt_find_peers(mpiopt_field *field, const mpiopt_demand *need, mpiopt_stage stage, int axis,
                              unsigned open, int64_t *coords) {
  const mpiopt_context *ctx = field->plan->ctx;
  if (axis == field->rank || !open) {
    mpiopt_add_peers(field->plan, coords, open, 0, 0);
    return;
  }
  const mpiopt_split *held = &field->split[axis];
  const mpiopt_reach *reach = &need->reach[axis];
  const mpiopt_split *split = stage == MPIOPT_PACK ? &reach->split : held;
  if (!held->axes || held->width || reach->split.width || !(split->axes & open)) {
    mpiopt_find_peers(field, need, stage, axis + 1, open, coords);
    return;
  }
  const mpiopt_span span = stage == MPIOPT_PACK ? mpiopt_preimage(reach, held->first, held->end)
                                                : mpiopt_image(ctx, reach, ctx->coords, held->extent);
  for (int64_t index = span.lo, part; index < span.hi; index = mpiopt_boundary(split, part + 1)) {
    part = mpiopt_owner(split, index);
    mpiopt_move_to(ctx, split, part, coords);
    mpiopt_find_peers(field, need, stage, axis + 1, open & ~split->axes, coords);
  }
}

/* Makes a message of the copies from `first` on, in as many pieces as MPI's counts need. */
static inline void mpiopt_close_message(mpiopt_plan *plan, int first, int peer) {
  mpiopt_place place;
  for (int64_t left = mpiopt_place_message(plan, first, true, &place); left > 0; left -= MPIOPT_MAX_COUNT) {
    mpiopt_add_message(plan, place, mpiopt_min(left, MPIOPT_MAX_COUNT), peer);
    mpiopt_add_request(plan);
    place.offset += MPIOPT_MAX_COUNT;
  }
}

#ifndef MPIOPT_MERGED_BYTES
#define MPIOPT_MERGED_BYTES (1 << 20) /* Packing more than this with another field costs more than a second message. */
#endif

/* Adds one message for each peer that this rank sends to (MPIOPT_PACK) or receives from (MPIOPT_UNPACK). */
static inline void mpiopt_add_messages(mpiopt_plan *plan, mpiopt_stage stage) {
  const mpiopt_context *ctx = plan->ctx;
  int64_t coords[MPIOPT_MAX_GRID_RANK];
  plan->peers.count = 0;
  for (mpiopt_field *field = plan->fields; field; field = field->next)
    for (int n = 0; n < field->needs.count; n++) {
      memcpy(coords, ctx->coords, sizeof coords);
      mpiopt_find_peers(field, (const mpiopt_demand *)field->needs.items + n, stage, 0, field->axes, coords);
    }
  for (int p = 0; p < plan->peers.count; p++) {
    const int peer = ((const int *)plan->peers.items)[p];
    unsigned apart = 0;
    for (int dim = ctx->grid_rank - 1, rest = peer; dim >= 0; rest /= (int)ctx->dims[dim--]) {
      coords[dim] = rest % ctx->dims[dim];
      apart |= (unsigned)(coords[dim] != ctx->coords[dim]) << dim;
    }
    const bool sent = stage == MPIOPT_PACK;
    int first = plan->copies.count;
    for (mpiopt_field *field = plan->fields; field; field = field->next) {
      if (!(apart & ~field->axes)) /* each replica of an array exchanges within itself */
        field->add_copies(field, stage, sent ? ctx->coords : coords, sent ? coords : ctx->coords);
      int64_t bytes = 0;
      for (int c = first; c < plan->copies.count; c++)
        bytes += ((const mpiopt_copy *)plan->copies.items)[c].bytes;
      if (bytes > MPIOPT_MERGED_BYTES || !field->next) {
        mpiopt_close_message(plan, first, peer);
        first = plan->copies.count;
      }
    }
  }
}

static inline void mpiopt_post_message(const mpiopt_plan *plan, int m) {
  const mpiopt_message *message = (const mpiopt_message *)plan->messages.items + m;
  MPI_Request *request = (MPI_Request *)plan->requests.items + m;
  char *data = mpiopt_address(message->place);
  if (m < plan->receive_count)
    MPI_Irecv(data, message->bytes, MPI_BYTE, message->peer, plan->tag, plan->ctx->comm, request);
  else
    MPI_Isend(data, message->bytes, MPI_BYTE, message->peer, plan->tag, plan->ctx->comm, request);
}

static inline void mpiopt_post(mpiopt_plan *plan) {
  for (int m = 0; m < plan->messages.count; m++)
    mpiopt_post_message(plan, m);
}

static inline void mpiopt_route_neighbours(mpiopt_plan *plan) {
  mpiopt_add_messages(plan, MPIOPT_UNPACK);
  plan->receive_count = plan->messages.count;
  mpiopt_add_messages(plan, MPIOPT_PACK);
  plan->launch = mpiopt_post;
}

/* Point-to-point messages: each rank receives what it needs and lacks, in one message from each of its owners. */
#define MPIOPT_NEIGHBOURS mpiopt_route_neighbours

/* A message gets a persistent request when it is started twice in a row at one address. */
static inline void mpiopt_post_persistent(mpiopt_plan *plan) {
  for (int m = 0; m < plan->messages.count; m++) {
    mpiopt_message *message = (mpiopt_message *)plan->messages.items + m;
    MPI_Request *request = &message->persistent;
    char *data = mpiopt_address(message->place);
    if (data != message->previous) {
      if (*request != MPI_REQUEST_NULL)
        MPI_Request_free(request);
      message->previous = data;
      mpiopt_post_message(plan, m);
      continue;
    }
    if (*request == MPI_REQUEST_NULL && m < plan->receive_count)
      MPI_Recv_init(data, message->bytes, MPI_BYTE, message->peer, plan->tag, plan->ctx->comm, request);
    else if (*request == MPI_REQUEST_NULL)
      MPI_Send_init(data, message->bytes, MPI_BYTE, message->peer, plan->tag, plan->ctx->comm, request);
    MPI_Start(request);
    ((MPI_Request *)plan->requests.items)[m] = *request;
  }
}

/* Makes a committed plan use persistent requests for its point-to-point messages. */
static inline void mpiopt_plan_persist(mpiopt_plan *plan) {
#ifndef SMPI_H /* SimGrid 3.32 miscounts its references to persistent requests, and crashes */
  if (plan->launch == mpiopt_post)
    plan->launch = mpiopt_post_persistent;
#endif
  (void)plan;
}

#endif
