#ifndef MPIOPT_COLLECTIVE_H
#define MPIOPT_COLLECTIVE_H

#include "neighbours.h"
#include "plan.h"
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* One direction of a collective, as MPI takes it. */
typedef struct {
  char *buffer;
  int *counts, *offsets;
} mpiopt_shares;

/* Adds a message for each of `count` members of the window's subgrid, from `first` on. A collective takes one buffer
   for all of them, so this says whether they have one. The message to this rank itself is empty unless `to_self`. */
static inline bool mpiopt_try_shares(mpiopt_plan *plan, mpiopt_stage stage, int first, int count, bool to_self,
                                     bool in_place) {
  const mpiopt_context *ctx = plan->ctx;
  mpiopt_field *field = plan->fields;
  const int copies = plan->copies.count;
  int64_t coords[MPIOPT_MAX_GRID_RANK];
  memcpy(coords, ctx->coords, sizeof coords);
  for (int member = first; member < first + count; member++) {
    for (int dim = ctx->grid_rank - 1, rest = member; dim >= 0; dim--)
      if (field->axes >> dim & 1)
        coords[dim] = rest % ctx->dims[dim], rest /= (int)ctx->dims[dim];
    const int start = plan->copies.count;
    const bool sent = stage == MPIOPT_PACK;
    if (to_self || memcmp(coords, ctx->coords, sizeof coords) != 0)
      field->add_copies(field, stage, sent ? ctx->coords : coords, sent ? coords : ctx->coords);
    mpiopt_place place;
    const int64_t bytes = mpiopt_place_message(plan, start, in_place, &place);
    mpiopt_add_message(plan, place, bytes, member);
  }
  return !in_place || plan->copies.count == copies;
}

/* In place if all can be, else all packed. */
static inline void mpiopt_add_shares(mpiopt_plan *plan, mpiopt_stage stage, int first, int count, bool to_self) {
  const mpiopt_plan before = *plan;
  if (mpiopt_try_shares(plan, stage, first, count, to_self, true))
    return;
  plan->copies.count = before.copies.count, plan->messages.count = before.messages.count;
  plan->packed_bytes = before.packed_bytes;
  mpiopt_try_shares(plan, stage, first, count, to_self, false);
}

/* The receives or the sends. Their counts and offsets live in the list of peers, which a collective does not use.
   MPI must not get one address for both directions, so each has that of its first byte, or any other if it has none. */
static inline mpiopt_shares mpiopt_shares_of(mpiopt_plan *plan, int first, int end) {
  const mpiopt_message *messages = (const mpiopt_message *)plan->messages.items + first;
  int *counts = (int *)plan->peers.items + 2 * first;
  mpiopt_shares shares = {(char *)counts, counts, counts + end - first};
  int64_t origin = INT64_MAX;
  for (int m = 0; m < end - first; m++)
    if (messages[m].bytes && messages[m].place.offset < origin)
      shares.buffer = mpiopt_address(messages[m].place), origin = messages[m].place.offset;
  for (int m = 0; m < end - first; m++) {
    shares.counts[m] = messages[m].bytes;
    shares.offsets[m] = messages[m].bytes ? (int)(messages[m].place.offset - origin) : 0;
  }
  return shares;
}

/* Describes the plan's one window as a collective, unless the array is so large that a count might not fit an int. */
static inline void mpiopt_route_collective(mpiopt_plan *plan, bool gather, void (*launch)(mpiopt_plan *)) {
  const mpiopt_field *field = plan->fields;
  double bytes = (double)field->element_bytes;
  for (int axis = 0; axis < field->rank; axis++)
    bytes *= (double)field->split[axis].extent;
  int size, member;
  MPI_Comm comm = mpiopt_subgrid(plan->ctx, field->axes);
  MPI_Comm_size(comm, &size);
  MPI_Comm_rank(comm, &member);
  if (bytes > MPIOPT_MAX_COUNT || size == 1) {
    mpiopt_route_neighbours(plan);
    return;
  }
  if (gather)
    plan->copies.count = 0; /* MPI copies this rank's own part */
  mpiopt_add_shares(plan, MPIOPT_UNPACK, 0, size, gather);
  plan->receive_count = size;
  mpiopt_add_shares(plan, MPIOPT_PACK, gather ? member : 0, gather ? 1 : size, gather);
  for (plan->peers.count = 0; plan->peers.count < 2 * plan->messages.count;)
    mpiopt_append(plan->ctx, &plan->peers, sizeof(int));
  mpiopt_add_request(plan);
  plan->launch = launch;
}

static inline void mpiopt_post_allgather(mpiopt_plan *plan) {
  const mpiopt_shares in = mpiopt_shares_of(plan, 0, plan->receive_count);
  const mpiopt_shares out = mpiopt_shares_of(plan, plan->receive_count, plan->messages.count);
  MPI_Comm comm = mpiopt_subgrid(plan->ctx, plan->fields->axes);
  if (MPIOPT_OVERLAP_COLLECTIVES)
    MPI_Iallgatherv(out.buffer, out.counts[0], MPI_BYTE, in.buffer, in.counts, in.offsets, MPI_BYTE, comm,
                    (MPI_Request *)plan->requests.items);
  else
    MPI_Allgatherv(out.buffer, out.counts[0], MPI_BYTE, in.buffer, in.counts, in.offsets, MPI_BYTE, comm);
}

static inline void mpiopt_route_allgather(mpiopt_plan *plan) {
  mpiopt_route_collective(plan, true, mpiopt_post_allgather);
}

/* One window, of which all ranks along the grid dimensions that split the array need the same. */
#define MPIOPT_ALLGATHER mpiopt_route_allgather

static inline void mpiopt_post_alltoall(mpiopt_plan *plan) {
  const mpiopt_shares in = mpiopt_shares_of(plan, 0, plan->receive_count);
  const mpiopt_shares out = mpiopt_shares_of(plan, plan->receive_count, plan->messages.count);
  MPI_Comm comm = mpiopt_subgrid(plan->ctx, plan->fields->axes);
  if (MPIOPT_OVERLAP_COLLECTIVES)
    MPI_Ialltoallv(out.buffer, out.counts, out.offsets, MPI_BYTE, in.buffer, in.counts, in.offsets, MPI_BYTE, comm,
                   (MPI_Request *)plan->requests.items);
  else
    MPI_Alltoallv(out.buffer, out.counts, out.offsets, MPI_BYTE, in.buffer, in.counts, in.offsets, MPI_BYTE, comm);
}

static inline void mpiopt_route_alltoall(mpiopt_plan *plan) {
  mpiopt_route_collective(plan, false, mpiopt_post_alltoall);
}

/* One window, for which the ranks along the grid dimensions that split the array all send to each other. */
#define MPIOPT_ALLTOALL mpiopt_route_alltoall

#endif
