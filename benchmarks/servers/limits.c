/* Loops that do nothing but move memory, or nothing but multiply and add. Each returns how many bytes or flops. */
#include <stdint.h>
#ifdef __SSE2__
#include <immintrin.h>
#endif

#if defined __AVX512F__
#define WIDTH 64
#define STREAM(to, value) _mm512_stream_pd((double *)(to), value)
#elif defined __AVX__
#define WIDTH 32
#define STREAM(to, value) _mm256_stream_pd((double *)(to), value)
#elif defined __SSE2__
#define WIDTH 16
#define STREAM(to, value) _mm_stream_pd((double *)(to), value)
#else
#define WIDTH 16
#define STREAM(to, value) (*(to) = (value))
#endif

typedef double doubles __attribute__((vector_size(WIDTH)));
typedef float floats __attribute__((vector_size(WIDTH)));

/* One core keeps more cache lines in flight when it walks several places at once. */
enum { STREAMS = 4 };

int64_t memory_read(doubles *memory, int64_t bytes) {
  const int64_t n = bytes / WIDTH / STREAMS - 1;
  doubles sums[STREAMS] = {{0}};
  for (int64_t i = 0; i < n; i++)
    for (int s = 0; s < STREAMS; s++) sums[s] += memory[s * n + i];
  for (int s = 0; s < STREAMS; s++) memory[s] = 0 * sums[s];
  return n * STREAMS * WIDTH;
}

int64_t memory_update(doubles *memory, int64_t bytes) {
  const int64_t n = bytes / WIDTH / STREAMS - 1;
  for (int64_t i = 0; i < n; i++)
    for (int s = 0; s < STREAMS; s++) memory[s * n + i] += 1;
  return 2 * n * STREAMS * WIDTH;
}

int64_t memory_copy(doubles *memory, int64_t bytes) {
  const int64_t n = bytes / WIDTH / 2;
  for (int64_t i = 0; i < n; i++) STREAM(&memory[n + i], memory[i]);
  return 2 * n * WIDTH;
}

/* Enough independent chains to hide the latency, and few enough for 16 registers. */
enum { CHAINS = 12, TURNS = 1 << 23 };

#define MULTIPLY_ADD(name, vector, element)                                  \
  int64_t name(vector *memory, int64_t bytes) {                              \
    (void)bytes;                                                             \
    const vector half = memory[0] * 0 + (element)0.5;                        \
    vector chains[CHAINS];                                                   \
    for (int c = 0; c < CHAINS; c++) chains[c] = half * (element)c;          \
    for (int64_t turn = 0; turn < TURNS; turn++)                             \
      for (int c = 0; c < CHAINS; c++) chains[c] = chains[c] * half + half;  \
    for (int c = 0; c < CHAINS; c++) memory[c] = chains[c];                  \
    return (int64_t)2 * TURNS * CHAINS * (WIDTH / sizeof(element));          \
  }

MULTIPLY_ADD(fma_f32, floats, float)
MULTIPLY_ADD(fma_f64, doubles, double)
