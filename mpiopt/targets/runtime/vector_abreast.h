/* For loops that compute several vectors of a row side by side. */
#ifndef MPIOPT_VECTOR_ABREAST_H
#define MPIOPT_VECTOR_ABREAST_H

#include "vector.h"

/* The vector at p + by, where p is likely to be aligned. A load of 64 bytes that is not crosses a cache line, so this
   picks the lanes from the two aligned vectors around it. It reads up to a vector's length too far on each side. */
#if MPIOPT_AVX == 512
#define MPIOPT_LOAD_NEAR(load, bits, lanes, p, by) \
  _mm512_alignr_epi##bits((__m512i)load(p + (by & -lanes) + lanes), (__m512i)load(p + (by & -lanes)), by & (lanes - 1))
#else
#define MPIOPT_LOAD_NEAR(load, bits, lanes, p, by) load(p + by)
#endif

#define vf32_load_near(p, by) ((vf32)MPIOPT_LOAD_NEAR(vf32_load, 32, 16, (p), (by)))

#define vf64_load_near(p, by) ((vf64)MPIOPT_LOAD_NEAR(vf64_load, 64, 8, (p), (by)))

/* Where an empty asm statement holds a vector: in a register, if it is known to fit one. */
#if MPIOPT_AVX
#define MPIOPT_HELD "+v"
#elif MPIOPT_VECTOR_BYTES == 16 && defined(__SSE2__)
#define MPIOPT_HELD "+x"
#elif MPIOPT_VECTOR_BYTES == 16 && defined(__aarch64__)
#define MPIOPT_HELD "+w"
#else
#define MPIOPT_HELD "+m"
#endif

/* Has a vector worked out here and rounded. The C compiler cannot then put off its loads, share it or fuse it. */
__attribute__((always_inline)) static inline vf32 vf32_now(vf32 v) {
  __asm__ volatile("" : MPIOPT_HELD(v));
  return v;
}

/* Has a vector worked out here and rounded. The C compiler cannot then put off its loads, share it or fuse it. */
__attribute__((always_inline)) static inline vf64 vf64_now(vf64 v) {
  __asm__ volatile("" : MPIOPT_HELD(v));
  return v;
}

#endif
