/* Every kind of reduction on every type, against a sequential fold over the ranks. Usage: reduce CASES */
#include "reduce.h"
#include "harness.h"
#include "schemes.h"
#include <math.h>
#include <string.h>

typedef enum { F32, F64, I8, I16, I32, I64, BOOL } Type;
typedef enum { MAXIMUM, MINIMUM, MAXNUM, MINNUM, ADD, MUL, MAXS, MINS, MAXU, MINU, AND, OR, XOR } Kind;

static const int widths[] = {32, 64, 8, 16, 32, 64, 1};
static mpiopt_kind *const kinds[] = {MPIOPT_MAXIMUM, MPIOPT_MINIMUM, MPIOPT_MAXNUM, MPIOPT_MINNUM, MPIOPT_ADD,
                                     MPIOPT_MUL,     MPIOPT_MAXS,    MPIOPT_MINS,   MPIOPT_MAXU,   MPIOPT_MINU,
                                     MPIOPT_AND,     MPIOPT_OR,      MPIOPT_XOR};

/* A float, or an integer extended from its sign. */
typedef struct {
  double real;
  int64_t integer;
} Value;

static Shape shape;
static Type type;
static Kind kind;
static int64_t size;

static Value wrapped(uint64_t bits) {
  const uint64_t sign = (uint64_t)1 << (widths[type] - 1);
  const Value value = {0, (int64_t)(((bits & (2 * sign - 1)) ^ sign) - sign)};
  return value;
}

static Value real(double x) {
  const Value value = {x, 0};
  return value;
}

/* Floats whose sums and products are exact in any order, and integers that overflow. */
static Value input(int rank, int64_t i) {
  static const double rare[] = {NAN, -NAN, INFINITY, -INFINITY}, common[] = {0.0, -0.0, 1, -1, 2, -0.5};
  const uint64_t column = scramble((uint64_t)(current_case * 4096 + i)), bits = scramble(column + (uint64_t)rank);
  if (type > F64)
    return wrapped(column % 2 ? bits : bits | 1);
  return real(column % 4 == 0 && bits / 8 % 2 ? rare[bits % 4] : common[bits % (column % 4 == 1 ? 2 : 6)]);
}

static Value combine(Value x, Value y) {
  const double a = x.real, b = y.real;
  const uint64_t u = (uint64_t)x.integer, v = (uint64_t)y.integer;
  const bool less = a < b || (a == b && signbit(a));
  switch (kind) {
  case MAXIMUM: return isnan(a) ? x : isnan(b) || less ? y : x;
  case MINIMUM: return isnan(a) || less ? x : y;
  case MAXNUM: return isnan(a) || less ? y : x;
  case MINNUM: return isnan(b) || less ? x : y;
  case ADD: return type <= F64 ? real(a + b) : wrapped(u + v);
  case MUL: return type <= F64 ? real(a * b) : wrapped(u * v);
  case MAXS: return x.integer > y.integer ? x : y;
  case MINS: return x.integer < y.integer ? x : y;
  case MAXU: return u > v ? x : y;
  case MINU: return u < v ? x : y;
  case AND: return wrapped(u & v);
  case OR: return wrapped(u | v);
  default: return wrapped(u ^ v);
  }
}

static void store(void *data, int64_t i, Value value) {
  switch (type) {
  case F32: ((float *)data)[i] = (float)value.real; break;
  case F64: ((double *)data)[i] = value.real; break;
  case I8: ((int8_t *)data)[i] = (int8_t)value.integer; break;
  case I16: ((int16_t *)data)[i] = (int16_t)value.integer; break;
  case I32: ((int32_t *)data)[i] = (int32_t)value.integer; break;
  case I64: ((int64_t *)data)[i] = value.integer; break;
  case BOOL: ((bool *)data)[i] = value.integer; break;
  }
}

static Value load(const void *data, int64_t i) {
  switch (type) {
  case F32: return real(((const float *)data)[i]);
  case F64: return real(((const double *)data)[i]);
  case I8: return wrapped(((const uint8_t *)data)[i]);
  case I16: return wrapped(((const uint16_t *)data)[i]);
  case I32: return wrapped(((const uint32_t *)data)[i]);
  case I64: return wrapped(((const uint64_t *)data)[i]);
  default: return wrapped(((const bool *)data)[i]);
  }
}

static bool same(Value x, Value y) {
  return x.integer == y.integer && (isnan(x.real) ? isnan(y.real) : memcmp(&x.real, &y.real, sizeof x.real) == 0);
}

static void *inputs(int rank, int64_t count) {
  void *data = count ? malloc((size_t)(count * size)) : NULL;
  for (int64_t i = 0; i < count; i++)
    store(data, i, input(rank, i));
  return data;
}

/* The rank that has coordinate `part` under the scheme, and agrees with `rank` along the other grid dimensions. */
static int member(const Scheme *scheme, int rank, int part) {
  for (int other = 0;; other++) {
    bool agrees = part_of(shape, scheme, other) == part;
    for (int dim = 0; dim < shape.rank; dim++)
      agrees &= scheme->axes >> dim & 1 || coordinate(shape, other, dim) == coordinate(shape, rank, dim);
    if (agrees)
      return other;
  }
}

static Value fold(const Scheme *scheme, int rank, int parts, int64_t i) {
  Value total = input(member(scheme, rank, 0), i);
  for (int part = 1; part < parts; part++)
    total = combine(total, input(member(scheme, rank, part), i));
  return total;
}

static void test_allreduce(mpiopt_context *ctx, const Scheme *scheme, mpiopt_reduction element) {
  const int64_t count = pick(0, 7) ? pick(1, 150) : 0;
  void *data[] = {inputs(ctx->rank, count), inputs(ctx->rank, count), inputs(ctx->rank, count)};
  mpiopt_allreduce_start(ctx, 0, scheme->axes, data[0], count, element, kinds[kind]);
  mpiopt_allreduce_start(ctx, 32, scheme->axes, data[1], count, element, kinds[kind]);
  mpiopt_allreduce(ctx, scheme->axes, data[2], count, element, kinds[kind]);
  mpiopt_reduce_poll(ctx, 0);
  mpiopt_reduce_wait(ctx, 32), mpiopt_reduce_wait(ctx, 0);
  for (int64_t i = 0; i < count; i++) {
    const Value total = fold(scheme, ctx->rank, scheme->parts, i);
    CHECK(same(load(data[0], i), total) && same(load(data[1], i), total) && same(load(data[2], i), total));
  }
  free(data[0]), free(data[1]), free(data[2]);
}

static void test_reduce_scatter(mpiopt_context *ctx, const Scheme *scheme, mpiopt_reduction element) {
  const int64_t outer = pick(0, 9) ? pick(1, 3) : 0, inner = pick(1, 4), first = scheme->split.first;
  const int64_t owned = scheme->split.end - first, count = outer * scheme->extent * inner;
  void *partial = inputs(ctx->rank, count), *result = inputs(ctx->rank, outer * owned * inner);
  mpiopt_reduce_scatter(ctx, &scheme->split, partial, result, outer, inner, element, kinds[kind]);
  for (int64_t i = 0; i < outer * owned * inner; i++) {
    const int64_t global = (i / (owned * inner) * scheme->extent + first) * inner + i % (owned * inner);
    CHECK(same(load(result, i), fold(scheme, ctx->rank, scheme->parts, global)));
  }
  for (int64_t i = 0; i < count; i++)
    CHECK(same(load(partial, i), input(ctx->rank, i)));
  free(partial), free(result);
}

static void test_exscan(mpiopt_context *ctx, const Scheme *scheme, mpiopt_reduction element) {
  const int64_t count = pick(0, 70);
  const int part = part_of(shape, scheme, ctx->rank);
  void *data = inputs(ctx->rank, count);
  mpiopt_exscan(ctx, &scheme->split, data, count, element, kinds[kind]);
  for (int64_t i = 0; i < count; i++)
    CHECK(part ? same(load(data, i), fold(scheme, ctx->rank, part, i))
               : same(combine(load(data, i), input(0, i)), input(0, i)));
  free(data);
}

static void test_relay(mpiopt_context *ctx, const Scheme *scheme) {
  uint64_t state[20] = {0}, expected = 0;
  mpiopt_relay_receive(ctx, &scheme->split, state, sizeof state);
  state[0] = state[19] = scramble(state[19] + (uint64_t)ctx->rank);
  mpiopt_relay_send(ctx, &scheme->split, state, sizeof state);
  mpiopt_relay_share(ctx, &scheme->split, state, sizeof state);
  for (int part = 0; part < scheme->parts; part++)
    expected = scramble(expected + (uint64_t)member(scheme, ctx->rank, part));
  CHECK(state[0] == expected && state[19] == expected);
}

static void test_sizes(mpiopt_context *ctx, const Scheme *scheme) {
  int64_t sizes[] = {scheme->split.end - scheme->split.first, 7};
  const int64_t axes[] = {scheme->axes, 0};
  mpiopt_global_sizes(ctx, 2, sizes, axes);
  CHECK(sizes[0] == scheme->extent && sizes[1] == 7);
  CHECK(mpiopt_agree(ctx, ctx->rank + 5) == 5);
}

/* Cases go through the 12 pairs of a float type and a kind, then the 45 of an integer type. */
static void test_reductions(Shape grid_shape, MPI_Fint grid) {
  const mpiopt_reduction elements[] = {MPIOPT_F32, MPIOPT_F64, MPIOPT_I8,  MPIOPT_I16,
                                       MPIOPT_I32, MPIOPT_I64, MPIOPT_BOOL};
  const long pair = current_case % 57;
  shape = grid_shape;
  type = (Type)(pair < 12 ? pair / 6 : I8 + (pair - 12) / 9);
  kind = (Kind)(pair < 12 ? pair % 6 : ADD + (pair - 12) % 9);
  size = (widths[type] + 7) / 8;
  mpiopt_context *ctx = mpiopt_enter("reduce", grid, shape.rank, NULL, 0);
  const Scheme scheme = random_scheme(ctx, shape, pick(0, 14), ~0u, false);
  test_allreduce(ctx, &scheme, elements[type]);
  test_reduce_scatter(ctx, &scheme, elements[type]);
  test_exscan(ctx, &scheme, elements[type]);
  if (kind == ADD)
    test_relay(ctx, &scheme), test_sizes(ctx, &scheme);
}

int main(int argc, char **argv) {
  static const Shape shapes[] = {{1, {1}}, {1, {2}}, {1, {5}}, {2, {2, 3}}, {3, {2, 1, 2}}, {3, {4, 4, 4}}};
  MPI_Init(&argc, &argv);
  on_grids(shapes, sizeof shapes / sizeof *shapes, atol(argv[1]), test_reductions);
  return finish();
}
