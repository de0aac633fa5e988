#ifndef MPIOPT_CONTEXT_H
#define MPIOPT_CONTEXT_H

#include "index.h"
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define MPIOPT_MAX_GRID_RANK 8

#ifndef MPIOPT_MAX_COUNT
#define MPIOPT_MAX_COUNT (1 << 30) /* MPI counts in int: a longer transfer goes in pieces. */
#endif

/* The count of the piece that begins at element `done`. */
static inline int mpiopt_piece(int64_t count, int64_t done) { return (int)mpiopt_min(count - done, MPIOPT_MAX_COUNT); }

#ifdef MPIOPT_BLOCKING_COLLECTIVES
#define MPIOPT_OVERLAP_COLLECTIVES 0
#else
#define MPIOPT_OVERLAP_COLLECTIVES 1
#endif

/* State that outlives a call. `release` frees what it holds, and also tells one kind of state from another. */
typedef struct mpiopt_kept {
  struct mpiopt_kept *next;
  void (*release)(void *state);
  int64_t key;
  void *state;
} mpiopt_kept;

/* What is cached on the caller's communicator, and freed with it. */
typedef struct {
  const char *kernel;
  MPI_Comm comm; /* a duplicate, so that no message of the caller's can match one of ours */
  int rank, grid_rank;
  int64_t dims[MPIOPT_MAX_GRID_RANK], coords[MPIOPT_MAX_GRID_RANK];
  uint8_t *workspace;
  int64_t workspace_left;
  mpiopt_kept *kept[32]; /* a hash table */
} mpiopt_context;

static int mpiopt_keyval = MPI_KEYVAL_INVALID;

static inline void mpiopt_abort(const char *kernel, const char *cause) {
  fprintf(stderr, "%s: %s\n", kernel, cause);
  MPI_Abort(MPI_COMM_WORLD, 1);
  abort();
}

static inline void mpiopt_require(const mpiopt_context *ctx, bool holds, const char *what) {
  if (!holds)
    mpiopt_abort(ctx->kernel, what);
}

static inline void mpiopt_require_ranks(const mpiopt_context *ctx, int dim, int64_t ranks) {
  mpiopt_require(ctx, ctx->dims[dim] == ranks, "the communicator's grid is not of the size that the program declares");
}

static inline void mpiopt_check(const char *kernel, int error) {
  if (error == MPI_SUCCESS)
    return;
  char cause[MPI_MAX_ERROR_STRING];
  int length;
  MPI_Error_class(error, &error); /* the text of a class is one line */
  MPI_Error_string(error, cause, &length);
  mpiopt_abort(kernel, cause);
}

/* Our communicators abort on an error, whatever the caller's does. Each bears the kernel's name. */
static inline void mpiopt_on_error(MPI_Comm *comm, int *error, ...) {
  char kernel[MPI_MAX_OBJECT_NAME];
  int length;
  MPI_Comm_get_name(*comm, kernel, &length);
  mpiopt_check(kernel, *error);
}

/* Like realloc, but never returns NULL. */
static inline void *mpiopt_resize(const mpiopt_context *ctx, void *block, int64_t bytes) {
  block = realloc(block, (size_t)bytes);
  mpiopt_require(ctx, block != NULL, "out of memory");
  return block;
}

/* The state of this kind and key; all zero at first. */
static inline void *mpiopt_keep(mpiopt_context *ctx, void (*release)(void *), int64_t key, size_t bytes) {
  mpiopt_kept **link = &ctx->kept[key & 31];
  for (; *link; link = &(*link)->next)
    if ((*link)->key == key && (*link)->release == release)
      return (*link)->state;
  mpiopt_kept kept = {NULL, release, key, calloc(1, bytes)};
  mpiopt_require(ctx, kept.state != NULL, "out of memory");
  *link = (mpiopt_kept *)mpiopt_resize(ctx, NULL, sizeof kept);
  **link = kept;
  return kept.state;
}

static inline int mpiopt_free_context(MPI_Comm comm, int keyval, void *attribute, void *extra) {
  (void)comm, (void)keyval, (void)extra;
  mpiopt_context *ctx = (mpiopt_context *)attribute;
  for (int bucket = 0; bucket < 32; bucket++)
    for (mpiopt_kept *kept = ctx->kept[bucket], *next; kept; kept = next) {
      next = kept->next;
      kept->release(kept->state);
      free(kept->state);
      free(kept);
    }
  MPI_Comm_free(&ctx->comm);
  free(ctx);
  return MPI_SUCCESS;
}

static inline mpiopt_context *mpiopt_new_context(const char *kernel, MPI_Comm comm) {
  mpiopt_context *ctx = (mpiopt_context *)calloc(1, sizeof *ctx);
  if (!ctx)
    mpiopt_abort(kernel, "out of memory");
  mpiopt_check(kernel, MPI_Comm_dup(comm, &ctx->comm));
  MPI_Comm_set_errhandler(ctx->comm, MPI_ERRORS_RETURN);
  if (MPI_Cartdim_get(ctx->comm, &ctx->grid_rank) != MPI_SUCCESS)
    mpiopt_abort(kernel, "the communicator has no Cartesian topology");
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(mpiopt_on_error, &handler);
  MPI_Comm_set_errhandler(ctx->comm, handler);
  MPI_Errhandler_free(&handler);
  MPI_Comm_rank(ctx->comm, &ctx->rank);
  if (ctx->grid_rank > 0 && ctx->grid_rank <= MPIOPT_MAX_GRID_RANK) {
    int dims[MPIOPT_MAX_GRID_RANK], periods[MPIOPT_MAX_GRID_RANK], coords[MPIOPT_MAX_GRID_RANK];
    MPI_Cart_get(ctx->comm, ctx->grid_rank, dims, periods, coords);
    for (int dim = 0; dim < ctx->grid_rank; dim++)
      ctx->dims[dim] = dims[dim], ctx->coords[dim] = coords[dim];
  }
  mpiopt_check(kernel, MPI_Comm_set_attr(comm, mpiopt_keyval, ctx));
  return ctx;
}

/* Begins a call. Only the first one on a communicator is collective or allocates. */
static inline mpiopt_context *mpiopt_enter(const char *kernel, MPI_Fint handle, int grid_rank, uint8_t *workspace,
                                           int64_t workspace_size) {
  if (mpiopt_keyval == MPI_KEYVAL_INVALID)
    mpiopt_check(kernel, MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, mpiopt_free_context, &mpiopt_keyval, NULL));
  MPI_Comm comm = MPI_Comm_f2c(handle);
  mpiopt_context *ctx;
  int found;
  mpiopt_check(kernel, MPI_Comm_get_attr(comm, mpiopt_keyval, &ctx, &found));
  if (!found)
    ctx = mpiopt_new_context(kernel, comm);
  if (ctx->kernel != kernel)
    MPI_Comm_set_name(ctx->comm, kernel);
  ctx->kernel = kernel;
  ctx->workspace = workspace;
  ctx->workspace_left = workspace ? workspace_size : 0;
  if (ctx->grid_rank != grid_rank) {
    char cause[96];
    snprintf(cause, sizeof cause, "needs a %d-D grid, but the communicator's is %d-D", grid_rank, ctx->grid_rank);
    mpiopt_abort(kernel, cause);
  }
  return ctx;
}

typedef struct {
  char *start;
  int64_t bytes;
} mpiopt_heap_block;

static inline void mpiopt_free_block(void *block) { free(((mpiopt_heap_block *)block)->start); }

/* Whole cache lines, and five more so that equal arrays begin in different cache sets. */
static inline int64_t mpiopt_padded(int64_t bytes) { return (bytes + 63) / 64 * 64 + 320; }

/* A 64-byte-aligned block that only grows. Growing loses its contents. */
static inline void *mpiopt_cached(mpiopt_context *ctx, int slot, int64_t bytes) {
  mpiopt_heap_block *block = (mpiopt_heap_block *)mpiopt_keep(ctx, mpiopt_free_block, slot, sizeof *block);
  const int64_t stagger = mpiopt_padded(0) * (slot & 15);
  if (!block->start || block->bytes < bytes) {
    free(block->start);
    block->bytes = mpiopt_max(bytes, 0);
    block->start = (char *)mpiopt_resize(ctx, NULL, block->bytes + stagger + 64);
  }
  return block->start + -(uintptr_t)block->start % 64 + stagger;
}

/* 64-byte-aligned scratch for this call: the next piece of the workspace if it fits, else the slot's cached block. */
static inline void *mpiopt_reserve(mpiopt_context *ctx, int slot, int64_t bytes) {
  const int64_t padded = mpiopt_padded(mpiopt_max(bytes, 0));
  if (padded > ctx->workspace_left)
    return mpiopt_cached(ctx, slot, bytes);
  ctx->workspace += padded;
  ctx->workspace_left -= padded;
  return ctx->workspace - padded;
}

/* The least of the ranks' values, on every rank. */
static inline int64_t mpiopt_agree(mpiopt_context *ctx, int64_t value) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, MPI_MIN, ctx->comm);
  return value;
}

/* Turns LOCAL extents into GLOBAL ones: sizes[k] is summed over the grid dimensions in the bit set axes[k]. */
static inline void mpiopt_global_sizes(mpiopt_context *ctx, int count, int64_t *sizes, const int64_t *axes) {
  for (int k = 0; k < count; k++)
    for (int dim = 0; dim < ctx->grid_rank; dim++)
      if (!(axes[k] >> dim & 1) && ctx->coords[dim] != 0)
        sizes[k] = 0; /* a replica */
  MPI_Allreduce(MPI_IN_PLACE, sizes, count, MPI_INT64_T, MPI_SUM, ctx->comm);
}

/* The same for one size. */
static inline int64_t mpiopt_global_size(mpiopt_context *ctx, int64_t local, int64_t axes) {
  mpiopt_global_sizes(ctx, 1, &local, &axes);
  return local;
}

typedef struct {
  bool made;
  MPI_Comm comm;
} mpiopt_team;

static inline void mpiopt_free_team(void *team) { MPI_Comm_free(&((mpiopt_team *)team)->comm); }

/* The ranks that differ from this one only along the grid dimensions in `order`, and numbered by them.
   `order` has a hexadecimal digit, 1 + the dimension, for each of them, major first. The first use is collective. */
static inline MPI_Comm mpiopt_ordered_subgrid(mpiopt_context *ctx, uint32_t order) {
  if (order == (uint64_t)0x12345678 >> 4 * (8 - ctx->grid_rank)) /* the whole grid */
    return ctx->comm;
  mpiopt_team *team = (mpiopt_team *)mpiopt_keep(ctx, mpiopt_free_team, order, sizeof *team);
  if (!team->made) {
    int64_t axes = 0, size = 1, position = 0, colour = 0;
    for (; order; order >>= 4) {
      const int dim = (int)(order & 15) - 1;
      axes |= 1 << dim;
      position += size * ctx->coords[dim];
      size *= ctx->dims[dim];
    }
    for (int dim = 0; dim < ctx->grid_rank; dim++)
      if (!(axes >> dim & 1))
        colour = colour * ctx->dims[dim] + ctx->coords[dim];
    MPI_Comm_split(ctx->comm, (int)colour, (int)position, &team->comm);
    MPI_Comm_set_name(team->comm, ctx->kernel);
    team->made = true;
  }
  return team->comm;
}

/* The ranks that differ from this one only along the grid dimensions in the bit set `axes`, in row-major order. */
static inline MPI_Comm mpiopt_subgrid(mpiopt_context *ctx, unsigned axes) {
  uint32_t order = 0;
  for (int dim = 0; dim < ctx->grid_rank; dim++)
    if (axes >> dim & 1)
      order = order << 4 | (uint32_t)(dim + 1);
  return mpiopt_ordered_subgrid(ctx, order);
}

#endif
