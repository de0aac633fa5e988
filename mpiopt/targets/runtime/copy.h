#ifndef MPIOPT_COPY_H
#define MPIOPT_COPY_H

#include "box.h"
#include "vector.h"
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* When a copy runs: from the tile into a message, from a message into the storage, from the tile to the storage,
   or from the tile into a message that has been started already. */
typedef enum { MPIOPT_PACK, MPIOPT_UNPACK, MPIOPT_KEEP, MPIOPT_STREAM } mpiopt_stage;

/* An address that can be described before its buffer is known. */
typedef struct {
  char **buffer;
  int64_t offset;
} mpiopt_place;

typedef struct {
  int64_t count, from_stride, to_stride;
} mpiopt_loop;

/* A strided copy of `bytes` in all: a nest of loops, innermost first, around a contiguous run. */
typedef struct {
  mpiopt_stage stage;
  int depth;
  int64_t bytes, run;
  mpiopt_place from, to;
  mpiopt_loop loops[2 * MPIOPT_MAX_RANK];
} mpiopt_copy;

static inline char *mpiopt_address(mpiopt_place place) { return *place.buffer + place.offset; }

/* Wraps a copy in one more loop, or lengthens its run. The side that is a message is dense, whatever its stride. */
static inline void mpiopt_add_loop(mpiopt_copy *copy, int64_t count, int64_t from_stride, int64_t to_stride) {
  const mpiopt_loop loop = {count, copy->stage == MPIOPT_UNPACK ? copy->bytes : from_stride,
                            copy->stage == MPIOPT_PACK ? copy->bytes : to_stride};
  if (copy->depth == 0 && loop.from_stride == copy->run && loop.to_stride == copy->run)
    copy->run *= count;
  else if (count > 1)
    copy->loops[copy->depth++] = loop;
  copy->bytes *= count;
}

/* Copies a row while a later one is prefetched. If it `streams`, its whole vectors go past the cache. */
static inline void mpiopt_copy_row(char *to, const char *from, int64_t bytes, const char *later, bool streams) {
  int64_t done = streams ? mpiopt_min(mpiopt_lanes_to_align(to, 1, MPIOPT_VECTOR_BYTES), bytes) : 0;
  memcpy(to, from, (size_t)done);
  for (vi32 v; done + MPIOPT_VECTOR_BYTES <= bytes; done += MPIOPT_VECTOR_BYTES) {
    mpiopt_prefetch(later, done);
    memcpy(&v, from + done, sizeof v);
    if (streams) {
      vi32_stream((int32_t *)(void *)(to + done), v);
    } else { /* another core may still hold the lines of a message buffer */
      __builtin_prefetch((const void *)((uintptr_t)to + (uintptr_t)done + 4096), 1);
      memcpy(to + done, &v, sizeof v);
    }
  }
  memcpy(to + done, from + done, (size_t)(bytes - done));
}

#ifndef MPIOPT_STREAMED_COPY
#define MPIOPT_STREAMED_COPY (16 << 20) /* A strided copy of so many bytes would only flush the cache. */
#endif

#ifndef MPIOPT_STREAMED_RUN
#define MPIOPT_STREAMED_RUN 1024 /* Shorter runs are mostly ragged ends. */
#endif

__attribute__((noinline))
static void mpiopt_copy_nest(const mpiopt_copy *copy, int depth, const char *from, char *to) {
  const mpiopt_loop once = {1, 0, 0}, loop = depth ? copy->loops[depth - 1] : once;
  const size_t run = (size_t)copy->run;
  const bool streams = depth == 1 && copy->bytes >= MPIOPT_STREAMED_COPY && copy->run >= MPIOPT_STREAMED_RUN;
  for (int64_t i = 0; i < loop.count; i++) {
    const char *source = from + i * loop.from_stride;
    char *target = to + i * loop.to_stride;
    if (depth > 1)
      mpiopt_copy_nest(copy, depth - 1, source, target);
    else if (run == 8) /* a constant size makes one move of each element of a column */
      memcpy(target, source, 8);
    else if (run == 4)
      memcpy(target, source, 4);
    else if (streams)
      mpiopt_copy_row(target, source, copy->run, i + 1 < loop.count ? source + loop.from_stride : source, true);
    else
      memcpy(target, source, run);
  }
  if (streams)
    mpiopt_stream_fence();
}

#endif
