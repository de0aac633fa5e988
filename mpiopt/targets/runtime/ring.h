#ifndef MPIOPT_RING_H
#define MPIOPT_RING_H

#include "context.h"
#include "plan.h"
#include "reduce.h"
#include "split.h"
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* The ranks along a split. In step s, each works on the block of the rank s places after it, receives from the rank
   after it, and sends to the one before. A ring takes four slots, for its buffers. */
typedef struct {
  mpiopt_context *ctx;
  mpiopt_split split;
  int slot, before, after;
  int64_t slice_bytes; /* of a block, for each index along the split */
  int64_t step;
  char *block, *arriving;
  mpiopt_list requests;
  char *whole; /* if set, all blocks together, which are worked on in one step; the others' blocks are empty */
  int64_t whole_step, outer;
} mpiopt_ring;

static inline void mpiopt_free_ring(void *ring) { free(((mpiopt_ring *)ring)->requests.items); }

static inline mpiopt_ring *mpiopt_ring_begin(mpiopt_context *ctx, int slot, mpiopt_split split, int64_t slice_bytes) {
  mpiopt_ring *ring = (mpiopt_ring *)mpiopt_keep(ctx, mpiopt_free_ring, slot, sizeof *ring);
  ring->ctx = ctx, ring->slot = slot, ring->split = split, ring->slice_bytes = slice_bytes, ring->whole = NULL;
  ring->before = mpiopt_rank_along(ctx, &split, split.parts - 1), ring->after = mpiopt_rank_along(ctx, &split, 1);
  return ring;
}

#ifndef MPIOPT_THIN_BLOCK
#define MPIOPT_THIN_BLOCK 256 /* Fewer indices than this do not repay packing a product's other operand. */
#endif

/* Every step of a product goes through its other operand, of `fixed_bytes`. If the blocks are thin, and all together
   smaller than that, they are multiplied at once: sums in the first step, and tiles in the last. `outer` is the
   product of the axes before the split one. The messages stay the same, so each rank decides for itself. */
static inline void mpiopt_ring_join_if_thin(mpiopt_ring *ring, bool sums, int64_t outer, int64_t fixed_bytes) {
  const int64_t bytes = ring->split.extent * ring->slice_bytes, parts = ring->split.parts;
  ring->whole_step = sums ? 1 : parts - 1, ring->outer = outer;
  if (parts > 1 && ring->split.extent < MPIOPT_THIN_BLOCK * parts && 0 < bytes && bytes < fixed_bytes)
    ring->whole = (char *)mpiopt_cached(ring->ctx, ring->slot + 3, bytes);
}

/* Where a step's block begins (side 0) or ends (side 1). */
static inline int64_t mpiopt_ring_edge(const mpiopt_ring *ring, int64_t step, int side) {
  return mpiopt_boundary(&ring->split, (ring->split.part + step) % ring->split.parts + side);
}

/* The indices to work on in a step. */
static inline int64_t mpiopt_ring_first(const mpiopt_ring *ring, int64_t step) {
  return ring->whole ? 0 : mpiopt_ring_edge(ring, step, 0);
}

static inline int64_t mpiopt_ring_end(const mpiopt_ring *ring, int64_t step) {
  return !ring->whole ? mpiopt_ring_edge(ring, step, 1) : step == ring->whole_step ? ring->split.extent : 0;
}

static inline int64_t mpiopt_ring_bytes(const mpiopt_ring *ring, int64_t step) {
  return (mpiopt_ring_edge(ring, step, 1) - mpiopt_ring_edge(ring, step, 0)) * ring->slice_bytes;
}

/* Copies a step's block into its place in the whole, or out of it. */
static inline void mpiopt_ring_copy(const mpiopt_ring *ring, int64_t step, bool into_whole) {
  const int64_t inner = ring->slice_bytes / ring->outer, run = mpiopt_ring_bytes(ring, step) / ring->outer;
  for (int64_t o = 0; run && o < ring->outer; o++) {
    char *place = ring->whole + (o * ring->split.extent + mpiopt_ring_edge(ring, step, 0)) * inner;
    memcpy(into_whole ? place : ring->block + o * run, into_whole ? ring->block + o * run : place, (size_t)run);
  }
}

/* Receives a step's block into one of the ring's buffers, and sends on the block of the step before. */
static inline void mpiopt_ring_post(mpiopt_ring *ring, int64_t step, int buffer) {
  mpiopt_context *ctx = ring->ctx;
  const int64_t in = mpiopt_ring_bytes(ring, step), out = mpiopt_ring_bytes(ring, step - 1);
  const int tag = 1 + ring->slot % 32000;
  ring->arriving = (char *)mpiopt_cached(ctx, ring->slot + buffer, in);
  for (int64_t done = 0; done < in; done += MPIOPT_MAX_COUNT)
    MPI_Irecv(ring->arriving + done, mpiopt_piece(in, done), MPI_BYTE, ring->after, tag, ctx->comm,
              (MPI_Request *)mpiopt_append(ctx, &ring->requests, sizeof(MPI_Request)));
  for (int64_t done = 0; done < out; done += MPIOPT_MAX_COUNT)
    MPI_Isend(ring->block + done, mpiopt_piece(out, done), MPI_BYTE, ring->before, tag, ctx->comm,
              (MPI_Request *)mpiopt_append(ctx, &ring->requests, sizeof(MPI_Request)));
}

/* For steps 0 to parts - 1: the tile to read in this step. It is sent on meanwhile, and the next one arrives. */
static inline const void *mpiopt_ring_pass(mpiopt_ring *ring, int64_t step, const void *tile) {
  ring->block = step ? ring->arriving : (char *)(uintptr_t)tile;
  if (step + 1 < ring->split.parts)
    mpiopt_ring_post(ring, step + 1, (int)(step % 2));
  if (ring->whole)
    mpiopt_ring_copy(ring, step, true);
  return ring->whole ? ring->whole : ring->block;
}

/* For steps 1 to parts: where to write this rank's share of the step's block, which in the last is `result`.
   Meanwhile the last step's sum is sent on, and what earlier ranks have for this block arrives. */
static inline void *mpiopt_ring_pass_sums(mpiopt_ring *ring, int64_t step, void *result) {
  if (step > 1)
    mpiopt_ring_post(ring, step, 2);
  if (step < ring->split.parts)
    result = mpiopt_cached(ring->ctx, ring->slot + (int)(step % 2), mpiopt_ring_bytes(ring, step));
  ring->step = step, ring->block = (char *)result;
  return ring->whole ? ring->whole : result;
}

static inline void mpiopt_ring_poll(mpiopt_ring *ring) { mpiopt_test_all(ring->ctx, &ring->requests); }

static inline void mpiopt_ring_wait(mpiopt_ring *ring) {
  mpiopt_wait_all(ring->ctx, &ring->requests);
  ring->requests.count = 0;
}

/* Waits, and adds what has arrived to the step's block. */
static inline void mpiopt_ring_add(mpiopt_ring *ring, mpiopt_reduction type) {
  if (ring->whole)
    mpiopt_ring_copy(ring, ring->step, false);
  mpiopt_ring_wait(ring);
  const int64_t size = mpiopt_size_of(&type), count = ring->step > 1 ? mpiopt_ring_bytes(ring, ring->step) / size : 0;
  for (int64_t done = 0; done < count; done += MPIOPT_MAX_COUNT)
    MPI_Reduce_local(ring->arriving + done * size, ring->block + done * size, mpiopt_piece(count, done), type.datatype,
                     MPI_SUM);
}

#endif
