/* For loops that compute several vectors of a row side by side. */
#ifndef MPIOPT_VECTOR_ABREAST_H
#define MPIOPT_VECTOR_ABREAST_H

#include "vector.h"

/* The vector at p + by, where p is likely to be aligned. A load of 64 bytes that is not crosses a cache line, so this
   picks the lanes from the two aligned vectors around it. It reads up to a vector's length too far on each side. */
#if MPIOPT_AVX == 512
#define mpiopt_load_near(kind, bits, p, by) \
  ((kind)_mm512_alignr_epi##bits((__m512i)kind##_load((p) + ((by) & -MPIOPT_LANES##bits) + MPIOPT_LANES##bits), \
                                 (__m512i)kind##_load((p) + ((by) & -MPIOPT_LANES##bits)), \
                                 (by) & (MPIOPT_LANES##bits - 1)))
#else
#define mpiopt_load_near(kind, bits, p, by) kind##_load((p) + (by))
#endif

#define vf32_load_near(p, by) mpiopt_load_near(vf32, 32, p, by)

#define vf64_load_near(p, by) mpiopt_load_near(vf64, 64, p, by)

/* Has a vector worked out here. The C compiler would put that off until its use, and its loads with it. */
__attribute__((always_inline)) static inline vf32 vf32_now(vf32 v) {
#if MPIOPT_AVX
  __asm__ volatile("" : "+v"(v));
#endif
  return v;
}

/* Has a vector worked out here. The C compiler would put that off until its use, and its loads with it. */
__attribute__((always_inline)) static inline vf64 vf64_now(vf64 v) {
#if MPIOPT_AVX
  __asm__ volatile("" : "+v"(v));
#endif
  return v;
}

#endif
