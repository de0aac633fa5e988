/* Looking up rows of a split table, where every rank knows everyone's keys. */
#ifndef MPIOPT_LOOKUP_H
#define MPIOPT_LOOKUP_H

#include "context.h"
#include "copy.h"
#include "index.h"
#include "split.h"
#include "vector.h"
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#ifndef MPIOPT_LOOKUP_BYTES
#define MPIOPT_LOOKUP_BYTES (1 << 18) /* of one message: it is still in the cache when it is sent or unpacked */
#endif

/* One rank's keys, of which those from `lo` up to `hi` are one owner's. */
typedef struct {
  const int64_t *next, *end;
  int64_t lo, hi;
} mpiopt_keys;

static inline mpiopt_keys mpiopt_keys_between(const int64_t *keys, int64_t keys_per_index, const mpiopt_split *askers,
                                              int64_t asker, const mpiopt_split *owners, int64_t owner) {
  const mpiopt_keys found = {keys + mpiopt_boundary(askers, asker) * keys_per_index,
                             keys + mpiopt_boundary(askers, asker + 1) * keys_per_index,
                             mpiopt_boundary(owners, owner), mpiopt_boundary(owners, owner + 1)};
  return found;
}

/* The next key that is the owner's, or NULL. */
static inline const int64_t *mpiopt_next_key(mpiopt_keys *keys) {
  while (keys->next < keys->end && (*keys->next < keys->lo || *keys->next >= keys->hi))
    keys->next++;
  return keys->next < keys->end ? keys->next++ : NULL;
}

/* Copies a key's row of the owner's table. The keys that follow it say which row to prefetch. */
static inline void mpiopt_fetch_row(char *to, const char *table, int64_t key, mpiopt_keys following, int64_t row_bytes,
                                    bool streams) {
  const int64_t *later = mpiopt_next_key(&following) ? mpiopt_next_key(&following) : NULL;
  mpiopt_copy_row(to, table + (key - following.lo) * row_bytes, row_bytes,
                  table + ((later ? *later : key) - following.lo) * row_bytes, streams);
}

/* The rows that a rank finds in its own part of the table. */
typedef struct {
  mpiopt_keys keys;
  const int64_t *first_key;
  const char *table;
  char *result;
  int64_t row_bytes;
  bool streams;
} mpiopt_own_rows;

static inline void mpiopt_copy_own_rows(mpiopt_own_rows *own, int64_t most) {
  for (const int64_t *key; most > 0 && (key = mpiopt_next_key(&own->keys)); most--)
    mpiopt_fetch_row(own->result + (key - own->first_key) * own->row_bytes, own->table, *key, own->keys, own->row_bytes,
                     own->streams);
}

/* Both ends of a message cut it into the same pieces, and a rank with none left takes no part. Some of its own rows are
   copied meanwhile, so that it need not wait for a peer that is a little late. */
static inline void mpiopt_swap_bytes(mpiopt_context *ctx, int tag, const char *out, int64_t out_bytes, int to, char *in,
                                     int64_t in_bytes, int from, mpiopt_own_rows *own, int64_t rows) {
  for (int64_t done = 0; done < mpiopt_max(out_bytes, in_bytes); done += MPIOPT_MAX_COUNT) {
    MPI_Request received = MPI_REQUEST_NULL, sent = MPI_REQUEST_NULL;
    if (done < in_bytes)
      MPI_Irecv(in + done, mpiopt_piece(in_bytes, done), MPI_BYTE, from, tag, ctx->comm, &received);
    if (done < out_bytes)
      MPI_Isend(out + done, mpiopt_piece(out_bytes, done), MPI_BYTE, to, tag, ctx->comm, &sent);
    mpiopt_copy_own_rows(own, rows);
    mpiopt_check(ctx->kernel, MPI_Wait(&received, MPI_STATUS_IGNORE));
    mpiopt_check(ctx->kernel, MPI_Wait(&sent, MPI_STATUS_IGNORE));
  }
}

/* Fills `result` with the table's row for each of this rank's keys. In step s a rank serves the one s places after it,
   and is served by the one s places before. */
static inline void mpiopt_look_up(mpiopt_context *ctx, int slot, const void *table, const int64_t *keys, void *result,
                                  mpiopt_split owners, mpiopt_split askers, int64_t keys_per_index, int64_t row_bytes) {
  if (row_bytes <= 0 || keys_per_index <= 0 || askers.extent <= 0)
    return;
  const int64_t parts = owners.parts, me = owners.part, rows = mpiopt_max(MPIOPT_LOOKUP_BYTES / row_bytes, 1);
  const int64_t *const first_key = keys + askers.first * keys_per_index, *key;
  /* With the rows that it is copied from, such a result overflows the cache. Short rows are mostly ragged ends. */
  const bool streams = row_bytes >= 1024 && (askers.end - askers.first) * keys_per_index * row_bytes >= 12 << 20;
  char *const out = (char *)mpiopt_cached(ctx, slot, 2 * rows * row_bytes), *const in = out + rows * row_bytes;
  mpiopt_own_rows own = {mpiopt_keys_between(keys, keys_per_index, &askers, me, &owners, me), first_key,
                         (const char *)table, (char *)result, row_bytes, streams};

  for (int64_t step = 1; step < parts; step++) {
    const int to = mpiopt_rank_along(ctx, &owners, step), from = mpiopt_rank_along(ctx, &owners, parts - step);
    mpiopt_keys served = mpiopt_keys_between(keys, keys_per_index, &askers, (me + step) % parts, &owners, me);
    mpiopt_keys asked = mpiopt_keys_between(keys, keys_per_index, &askers, me, &owners, (me + parts - step) % parts);
    while (served.next < served.end || asked.next < asked.end) {
      int64_t sent = 0, expected = 0;
      for (; sent < rows && (key = mpiopt_next_key(&served)); sent++)
        mpiopt_fetch_row(out + sent * row_bytes, (const char *)table, *key, served, row_bytes, false);
      for (mpiopt_keys ahead = asked; expected < rows && mpiopt_next_key(&ahead);)
        expected++;
      mpiopt_swap_bytes(ctx, 1 + slot % 32000, out, sent * row_bytes, to, in, expected * row_bytes, from, &own,
                        rows / (parts - 1) + 1);
      for (int64_t n = 0; n < rows && (key = mpiopt_next_key(&asked)); n++)
        mpiopt_copy_row((char *)result + (key - first_key) * row_bytes, in + n * row_bytes, row_bytes, in, streams);
    }
  }
  mpiopt_copy_own_rows(&own, INT64_MAX);
  mpiopt_stream_fence();
}

#endif
