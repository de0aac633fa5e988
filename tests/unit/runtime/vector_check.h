/* What the tests of the vector headers share. */
#define _DEFAULT_SOURCE
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

#define CHECK(holds, ...)                                       \
  do {                                                          \
    if (holds) break;                                           \
    fprintf(stderr, "%s:%d: %s: ", __FILE__, __LINE__, #holds); \
    fprintf(stderr, __VA_ARGS__);                               \
    exit(1);                                                    \
  } while (0)

/* A seeded xorshift generator. */
static inline uint64_t random_bits(void) {
  static uint64_t state = 0x9e3779b97f4a7c15;
  state ^= state << 13, state ^= state >> 7, state ^= state << 17;
  return state;
}

static inline float float_from_bits(uint32_t bits) {
  float x;
  memcpy(&x, &bits, sizeof x);
  return x;
}

/* Equal, with -0 unlike +0 and all NaNs alike. */
static inline bool same(long double a, long double b) {
  return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

/* The end of at least `bytes` of memory, right before a page that faults when touched. */
static inline char *guarded_end(size_t bytes) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE), usable = (bytes / page + 1) * page;
  char *start = (char *)mmap(NULL, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(start != MAP_FAILED && mprotect(start + usable, page, PROT_NONE) == 0, "no guard page");
  return start + usable;
}
