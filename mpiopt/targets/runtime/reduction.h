#ifndef MPIOPT_REDUCTION_H
#define MPIOPT_REDUCTION_H

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* An element type, and how to reduce it with MPI. The type's macro fills in the first half and the kind's the rest. */
typedef struct mpiopt_reduction {
  int bits;
  MPI_Datatype datatype, as_signed;
  uint64_t infinity;      /* a float's bits; 0 for an integer */
  MPI_User_function *sum; /* where MPI's own is wrong; if still set after the kind, `op` is ours to free */
  MPI_Op op;
  uint64_t identity, nan; /* bits */
  void (*recode)(const struct mpiopt_reduction *, void *data, int64_t count, bool encode); /* to and from keys */
} mpiopt_reduction;

typedef mpiopt_reduction mpiopt_kind(mpiopt_reduction type);

static inline mpiopt_reduction mpiopt_element(int bits, MPI_Datatype datatype, MPI_Datatype as_signed,
                                              uint64_t infinity, MPI_User_function *sum) {
  const mpiopt_reduction type = {bits, datatype, as_signed, infinity, sum, MPI_OP_NULL, 0, 0, NULL};
  return type;
}

static inline int64_t mpiopt_size_of(const mpiopt_reduction *type) { return (type->bits + 7) / 8; }

static inline uint64_t mpiopt_sign_bit(const mpiopt_reduction *type) { return (uint64_t)1 << (type->bits - 1); }

/* Open MPI's 8- and 16-bit sums saturate; these wrap. */
static inline void mpiopt_narrow_sum(void *in, void *inout, int *count, MPI_Datatype *datatype) {
  for (int i = 0, n = *count; i < n; i++)
    if (*datatype == MPI_UINT8_T)
      ((uint8_t *)inout)[i] += ((const uint8_t *)in)[i];
    else
      ((uint16_t *)inout)[i] += ((const uint16_t *)in)[i];
}

#define MPIOPT_F32 mpiopt_element(32, MPI_FLOAT, MPI_INT32_T, 0x7F800000, NULL)

#define MPIOPT_F64 mpiopt_element(64, MPI_DOUBLE, MPI_INT64_T, 0x7FF0000000000000, NULL)

#define MPIOPT_I8 mpiopt_element(8, MPI_UINT8_T, MPI_INT8_T, 0, mpiopt_narrow_sum)

#define MPIOPT_I16 mpiopt_element(16, MPI_UINT16_T, MPI_INT16_T, 0, mpiopt_narrow_sum)

#define MPIOPT_I32 mpiopt_element(32, MPI_UINT32_T, MPI_INT32_T, 0, NULL)

#define MPIOPT_I64 mpiopt_element(64, MPI_UINT64_T, MPI_INT64_T, 0, NULL)

#define MPIOPT_BOOL mpiopt_element(1, MPI_UINT8_T, MPI_INT8_T, 0, NULL)

static inline mpiopt_reduction mpiopt_with_op(mpiopt_reduction type, MPI_Op op, uint64_t identity) {
  type.op = op, type.identity = identity, type.sum = NULL;
  return type;
}

static inline mpiopt_reduction mpiopt_kind_add(mpiopt_reduction type) {
  if (!type.sum)
    return mpiopt_with_op(type, type.bits == 1 ? MPI_BXOR : MPI_SUM, type.infinity ? mpiopt_sign_bit(&type) : 0);
  MPI_Op_create(type.sum, 1, &type.op);
  return type;
}

#define MPIOPT_ADD mpiopt_kind_add

static inline mpiopt_reduction mpiopt_kind_mul(mpiopt_reduction type) {
  const uint64_t one = type.infinity ? type.infinity & type.infinity >> 1 : 1; /* 1.0 lacks the top exponent bit */
  return mpiopt_with_op(type, MPI_PROD, one);
}

#define MPIOPT_MUL mpiopt_kind_mul

static inline mpiopt_reduction mpiopt_kind_and(mpiopt_reduction type) {
  return mpiopt_with_op(type, MPI_BAND, UINT64_MAX >> (64 - type.bits));
}

#define MPIOPT_AND mpiopt_kind_and

static inline mpiopt_reduction mpiopt_kind_or(mpiopt_reduction type) { return mpiopt_with_op(type, MPI_BOR, 0); }

#define MPIOPT_OR mpiopt_kind_or

static inline mpiopt_reduction mpiopt_kind_xor(mpiopt_reduction type) { return mpiopt_with_op(type, MPI_BXOR, 0); }

#define MPIOPT_XOR mpiopt_kind_xor

/* Where byte k of an element, counting from the least significant, lies in memory. */
static inline int64_t mpiopt_byte_at(const mpiopt_reduction *type, int64_t k) {
  const uint16_t one = 1;
  return *(const uint8_t *)&one ? k : mpiopt_size_of(type) - 1 - k;
}

/* MPI's float maximum and minimum mishandle NaN and -0. So reduce signed integers that are ordered like the floats:
   their bits, with the magnitude of negative ones inverted, and each NaN replaced by one that sorts last or first. */
static inline void mpiopt_recode_floats(const mpiopt_reduction *how, void *data, int64_t count, bool encode) {
  const uint64_t largest = encode ? how->infinity : UINT64_MAX, nan = how->nan;
  char *bytes = (char *)data;
  if (how->bits == 32)
    for (int64_t i = 0; i < count; i++) {
      uint32_t bits;
      memcpy(&bits, bytes + 4 * i, 4);
      bits = (bits & INT32_MAX) > (uint32_t)largest ? (uint32_t)nan : bits;
      bits ^= -(bits >> 31) >> 1;
      memcpy(bytes + 4 * i, &bits, 4);
    }
  else
    for (int64_t i = 0; i < count; i++) {
      uint64_t bits;
      memcpy(&bits, bytes + 8 * i, 8);
      bits = (bits & INT64_MAX) > largest ? nan : bits;
      bits ^= -(bits >> 63) >> 1;
      memcpy(bytes + 8 * i, &bits, 8);
    }
}

static inline mpiopt_reduction mpiopt_float_extreme(mpiopt_reduction type, bool greatest, bool nan_wins) {
  const uint64_t sign = mpiopt_sign_bit(&type);
  type.nan = type.infinity | type.infinity >> 1 | (greatest == nan_wins ? 0 : sign);
  type.datatype = type.as_signed, type.recode = mpiopt_recode_floats;
  const uint64_t identity = nan_wins ? type.infinity | (greatest ? sign : 0) : type.nan;
  return mpiopt_with_op(type, greatest ? MPI_MAX : MPI_MIN, identity);
}

static inline mpiopt_reduction mpiopt_kind_maximum(mpiopt_reduction type) {
  return mpiopt_float_extreme(type, true, true);
}

#define MPIOPT_MAXIMUM mpiopt_kind_maximum

static inline mpiopt_reduction mpiopt_kind_minimum(mpiopt_reduction type) {
  return mpiopt_float_extreme(type, false, true);
}

#define MPIOPT_MINIMUM mpiopt_kind_minimum

static inline mpiopt_reduction mpiopt_kind_maxnum(mpiopt_reduction type) {
  return mpiopt_float_extreme(type, true, false);
}

#define MPIOPT_MAXNUM mpiopt_kind_maxnum

static inline mpiopt_reduction mpiopt_kind_minnum(mpiopt_reduction type) {
  return mpiopt_float_extreme(type, false, false);
}

#define MPIOPT_MINNUM mpiopt_kind_minnum

/* Some MPI libraries compare unsigned types as signed. So flip the top bit, and ask for that. */
static inline void mpiopt_recode_unsigned(const mpiopt_reduction *how, void *data, int64_t count, bool encode) {
  (void)encode;
  const int64_t size = mpiopt_size_of(how), top = mpiopt_byte_at(how, size - 1);
  for (int64_t i = 0; i < count; i++)
    ((uint8_t *)data)[i * size + top] ^= 0x80;
}

static inline mpiopt_reduction mpiopt_integer_extreme(mpiopt_reduction type, bool greatest, bool is_signed) {
  if (type.bits == 1) /* as a signed integer, true is -1 */
    return greatest == is_signed ? mpiopt_kind_and(type) : mpiopt_kind_or(type);
  const uint64_t least = is_signed ? mpiopt_sign_bit(&type) : 0;
  type.datatype = type.as_signed, type.recode = is_signed ? NULL : mpiopt_recode_unsigned;
  return mpiopt_with_op(type, greatest ? MPI_MAX : MPI_MIN, greatest ? least : ~least);
}

static inline mpiopt_reduction mpiopt_kind_maxs(mpiopt_reduction type) {
  return mpiopt_integer_extreme(type, true, true);
}

#define MPIOPT_MAXS mpiopt_kind_maxs

static inline mpiopt_reduction mpiopt_kind_mins(mpiopt_reduction type) {
  return mpiopt_integer_extreme(type, false, true);
}

#define MPIOPT_MINS mpiopt_kind_mins

static inline mpiopt_reduction mpiopt_kind_maxu(mpiopt_reduction type) {
  return mpiopt_integer_extreme(type, true, false);
}

#define MPIOPT_MAXU mpiopt_kind_maxu

static inline mpiopt_reduction mpiopt_kind_minu(mpiopt_reduction type) {
  return mpiopt_integer_extreme(type, false, false);
}

#define MPIOPT_MINU mpiopt_kind_minu

#endif
