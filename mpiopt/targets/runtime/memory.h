/* Allocation and assertions for converted memref and cf ops. */
#ifndef MPIOPT_MEMORY_H
#define MPIOPT_MEMORY_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline void mpiopt_assert(bool holds, const char *message) {
  if (holds) return;
  fprintf(stderr, "%s\n", message);
  abort();
}

/* Memory for free(), never NULL. The alignment is a power of two. */
static inline void *mpiopt_allocate(int64_t bytes, int64_t alignment) {
  void *memory = bytes < 0 ? NULL : aligned_alloc((size_t)alignment, (size_t)((bytes | (alignment - 1)) + 1));
  mpiopt_assert(memory != NULL, "out of memory");
  return memory;
}

/* Unlike memmove, it takes the NULL that may stand for an empty buffer. */
static inline void mpiopt_move(void *to, const void *from, int64_t bytes) {
  if (bytes > 0) memmove(to, from, (size_t)bytes);
}

/* The first address from `memory` on that is a multiple of the alignment. */
static inline void *mpiopt_align(void *memory, int64_t alignment) {
  return (char *)memory + (-(uintptr_t)memory & (uintptr_t)(alignment - 1));
}

#endif
