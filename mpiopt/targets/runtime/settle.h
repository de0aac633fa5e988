#ifndef MPIOPT_SETTLE_H
#define MPIOPT_SETTLE_H

#include <stdint.h>
#include <string.h>

/* After a loop that swapped pointers: moves the contents of each from[k] to to[k], unless they are there already. */
static inline void mpiopt_settle(int count, void **from, void *const *to, int64_t bytes) {
  for (int k = 0; k < count && bytes > 0; k++) {
    int displaced = k;
    while (displaced < count && from[displaced] != to[k])
      displaced++;
    if (displaced == count) {
      memcpy(to[k], from[k], (size_t)bytes);
    } else if (displaced != k) {
      char *a = (char *)from[k], *b = (char *)to[k];
      for (int64_t i = 0; i < bytes; i++) {
        const char kept = a[i];
        a[i] = b[i], b[i] = kept;
      }
      from[displaced] = a;
    }
  }
}

#endif
