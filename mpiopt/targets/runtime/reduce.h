#ifndef MPIOPT_REDUCE_H
#define MPIOPT_REDUCE_H

#include "context.h"
#include "index.h"
#include "reduction.h"
#include "split.h"
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline void mpiopt_encode(const mpiopt_reduction *how, void *data, int64_t count) {
  if (how->recode)
    how->recode(how, data, count, true);
}

static inline void mpiopt_finish_reduction(mpiopt_reduction *how, void *data, int64_t count) {
  if (how->recode)
    how->recode(how, data, count, false);
  if (how->sum)
    MPI_Op_free(&how->op);
}

/* Combines `data`, in place, over the grid dimensions in the bit set `axes`. */
static inline void mpiopt_allreduce(mpiopt_context *ctx, unsigned axes, void *data, int64_t count,
                                    mpiopt_reduction type, mpiopt_kind *kind) {
  MPI_Comm comm = mpiopt_subgrid(ctx, axes);
  mpiopt_reduction how = kind(type);
  mpiopt_encode(&how, data, count);
  for (int64_t done = 0; done < count; done += MPIOPT_MAX_COUNT)
    MPI_Allreduce(MPI_IN_PLACE, (char *)data + done * mpiopt_size_of(&how), mpiopt_piece(count, done), how.datatype,
                  how.op, comm);
  mpiopt_finish_reduction(&how, data, count);
}

/* Several arrays share one reduction by way of a bundle, in which each has its offset. */
static inline void mpiopt_bundle(void *bundle, int64_t offset, const void *data, int64_t bytes) {
  if (bytes > 0)
    memcpy((char *)bundle + offset, data, (size_t)bytes);
}

static inline void mpiopt_unbundle(const void *bundle, int64_t offset, void *data, int64_t bytes) {
  if (bytes > 0)
    memcpy(data, (const char *)bundle + offset, (size_t)bytes);
}

/* A reduction that has been started. */
typedef struct {
  bool active;
  MPI_Request request;
  mpiopt_reduction how;
  void *data;
  int64_t count;
} mpiopt_pending;

static inline void mpiopt_free_pending(void *pending) { (void)pending; }

static inline mpiopt_pending *mpiopt_pending_in(mpiopt_context *ctx, int slot) {
  return (mpiopt_pending *)mpiopt_keep(ctx, mpiopt_free_pending, slot, sizeof(mpiopt_pending));
}

/* Whether a reduction can be one non-blocking call. Any other is done where it starts. */
static inline bool mpiopt_can_start(int64_t count) {
  return MPIOPT_OVERLAP_COLLECTIVES && count > 0 && count <= MPIOPT_MAX_COUNT;
}

/* Begins an allreduce. `data` is not to be touched before mpiopt_reduce_wait on the same slot. */
static inline void mpiopt_allreduce_start(mpiopt_context *ctx, int slot, unsigned axes, void *data, int64_t count,
                                          mpiopt_reduction type, mpiopt_kind *kind) {
  mpiopt_pending *pending = mpiopt_pending_in(ctx, slot);
  pending->active = mpiopt_can_start(count);
  if (!pending->active) {
    mpiopt_allreduce(ctx, axes, data, count, type, kind);
    return;
  }
  pending->how = kind(type), pending->data = data, pending->count = count;
  mpiopt_encode(&pending->how, data, count);
  MPI_Iallreduce(MPI_IN_PLACE, data, (int)count, pending->how.datatype, pending->how.op, mpiopt_subgrid(ctx, axes),
                 &pending->request);
}

/* Lets the library move the reduction on. */
static inline void mpiopt_reduce_poll(mpiopt_context *ctx, int slot) {
  mpiopt_pending *pending = mpiopt_pending_in(ctx, slot);
  int done;
  if (pending->active)
    mpiopt_check(ctx->kernel, MPI_Test(&pending->request, &done, MPI_STATUS_IGNORE));
}

static inline void mpiopt_reduce_wait(mpiopt_context *ctx, int slot) {
  mpiopt_pending *pending = mpiopt_pending_in(ctx, slot);
  if (pending->active) {
    mpiopt_check(ctx->kernel, MPI_Wait(&pending->request, MPI_STATUS_IGNORE));
    mpiopt_finish_reduction(&pending->how, pending->data, pending->count);
  }
}

/* A reduce-scatter with two slots of scratch, which is only started if `pending` is given. */
static inline void mpiopt_scatter_sums(mpiopt_context *ctx, int slot, mpiopt_pending *pending,
                                       const mpiopt_split *split, const void *partial, void *result, int64_t outer,
                                       int64_t inner, mpiopt_reduction type, mpiopt_kind *kind) {
  const int64_t size = mpiopt_size_of(&type), row = inner * size, count = outer * split->extent * inner;
  MPI_Comm comm = mpiopt_ordered_subgrid(ctx, split->order); /* first, since every rank helps to make it */
  if (count == 0)
    return;
  mpiopt_reduction how = kind(type);
  const char *sorted = (const char *)partial; /* by owner */
  if (outer > 1 || how.recode) {
    char *packed = (char *)mpiopt_cached(ctx, slot, count * size);
    for (int64_t part = 0; part < split->parts; part++) {
      const int64_t first = mpiopt_boundary(split, part), rows = mpiopt_boundary(split, part + 1) - first;
      for (int64_t o = 0; o < outer; o++)
        memcpy(packed + (first * outer + o * rows) * row, sorted + (o * split->extent + first) * row,
               (size_t)(rows * row));
    }
    mpiopt_encode(&how, packed, count);
    sorted = packed;
  }
  int *counts = (int *)mpiopt_cached(ctx, slot + 1, split->parts * (int64_t)sizeof(int));
  const int64_t start = split->first * outer * inner, owned = (split->end - split->first) * outer * inner;
  for (int64_t done = 0; done < count; done += MPIOPT_MAX_COUNT) {
    const int64_t end = done + mpiopt_piece(count, done), received = mpiopt_clamp(done - start, 0, owned);
    for (int64_t part = 0; part < split->parts; part++)
      counts[part] = (int)(mpiopt_clamp(mpiopt_boundary(split, part + 1) * outer * inner, done, end) -
                           mpiopt_clamp(mpiopt_boundary(split, part) * outer * inner, done, end));
    void *target = owned ? (void *)((char *)result + received * size) : counts; /* MPI may refuse NULL */
    if (pending)
      MPI_Ireduce_scatter(sorted, target, counts, how.datatype, how.op, comm, &pending->request);
    else
      MPI_Reduce_scatter(sorted + done * size, target, counts, how.datatype, how.op, comm);
  }
  if (pending)
    pending->how = how, pending->data = result, pending->count = owned;
  else
    mpiopt_finish_reduction(&how, result, owned);
}

/* Combines each rank's outer x extent x inner `partial` along a split, into the outer x owned x inner `result`. */
static inline void mpiopt_reduce_scatter(mpiopt_context *ctx, const mpiopt_split *split, const void *partial,
                                         void *result, int64_t outer, int64_t inner, mpiopt_reduction type,
                                         mpiopt_kind *kind) {
  mpiopt_scatter_sums(ctx, -2, NULL, split, partial, result, outer, inner, type, kind);
}

/* Begins a reduce-scatter, in two slots. Neither array is to be touched before mpiopt_reduce_wait on the first. */
static inline void mpiopt_reduce_scatter_start(mpiopt_context *ctx, int slot, const mpiopt_split *split,
                                               const void *partial, void *result, int64_t outer, int64_t inner,
                                               mpiopt_reduction type, mpiopt_kind *kind) {
  mpiopt_pending *pending = mpiopt_pending_in(ctx, slot);
  pending->active = mpiopt_can_start(outer * split->extent * inner);
  mpiopt_scatter_sums(ctx, slot, pending->active ? pending : NULL, split, partial, result, outer, inner, type, kind);
}

/* Replaces `data` by the combination over the earlier coordinates of a split: the identity on the first. */
static inline void mpiopt_exscan(mpiopt_context *ctx, const mpiopt_split *split, void *data, int64_t count,
                                 mpiopt_reduction type, mpiopt_kind *kind) {
  MPI_Comm comm = mpiopt_ordered_subgrid(ctx, split->order);
  mpiopt_reduction how = kind(type);
  const int64_t size = mpiopt_size_of(&how);
  mpiopt_encode(&how, data, count);
  for (int64_t done = 0; done < count; done += MPIOPT_MAX_COUNT)
    MPI_Exscan(MPI_IN_PLACE, (char *)data + done * size, mpiopt_piece(count, done), how.datatype, how.op, comm);
  mpiopt_finish_reduction(&how, data, count);
  if (split->part == 0)
    for (int64_t i = 0; i < count; i++)
      for (int64_t k = 0; k < size; k++)
        ((uint8_t *)data)[i * size + mpiopt_byte_at(&how, k)] = (uint8_t)(how.identity >> 8 * k);
}

/* Takes over a sequential fold from the previous coordinate of a split, if there is one. */
static inline void mpiopt_relay_receive(mpiopt_context *ctx, const mpiopt_split *split, void *data, int64_t bytes) {
  MPI_Comm comm = mpiopt_ordered_subgrid(ctx, split->order);
  for (int64_t done = 0; split->part > 0 && done < bytes; done += MPIOPT_MAX_COUNT)
    MPI_Recv((char *)data + done, mpiopt_piece(bytes, done), MPI_BYTE, (int)split->part - 1, 0, comm,
             MPI_STATUS_IGNORE);
}

/* Hands a sequential fold to the next coordinate of a split, if there is one. */
static inline void mpiopt_relay_send(mpiopt_context *ctx, const mpiopt_split *split, const void *data, int64_t bytes) {
  MPI_Comm comm = mpiopt_ordered_subgrid(ctx, split->order);
  for (int64_t done = 0; split->part + 1 < split->parts && done < bytes; done += MPIOPT_MAX_COUNT)
    MPI_Send((const char *)data + done, mpiopt_piece(bytes, done), MPI_BYTE, (int)split->part + 1, 0, comm);
}

/* Gives every coordinate of a split the data of the last. */
static inline void mpiopt_relay_share(mpiopt_context *ctx, const mpiopt_split *split, void *data, int64_t bytes) {
  MPI_Comm comm = mpiopt_ordered_subgrid(ctx, split->order);
  for (int64_t done = 0; done < bytes; done += MPIOPT_MAX_COUNT)
    MPI_Bcast((char *)data + done, mpiopt_piece(bytes, done), MPI_BYTE, (int)split->parts - 1, comm);
}

#endif
