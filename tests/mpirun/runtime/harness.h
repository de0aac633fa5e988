/* What the test programs share: checks, seeded random numbers, and grids on some of the ranks. */
#ifndef HARNESS_H
#define HARNESS_H

#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* Named in a failure, so that it can be reproduced. */
static long current_case;

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))

static inline void fail(const char *file, int line, const char *condition) {
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  fprintf(stderr, "%s:%d: case %ld, rank %d: %s\n", file, line, current_case, rank, condition);
  MPI_Abort(MPI_COMM_WORLD, 2);
  exit(2);
}

static inline uint64_t scramble(uint64_t x) {
  for (int round = 0; round < 3; round++)
    x = (x ^ x >> 29) * 0xD6E8FEB86659FD93u + 1;
  return x ^ x >> 32;
}

static uint64_t random_state;

static inline void begin_case(long number) { current_case = number, random_state = scramble((uint64_t)number); }

/* From lo to hi inclusive; the same sequence on every rank. */
static inline int64_t pick(int64_t lo, int64_t hi) {
  return lo + (int64_t)(scramble(random_state++) % (uint64_t)(hi - lo + 1));
}

typedef struct {
  int rank, dims[3];
} Shape;

static inline int size_of(Shape shape) {
  int size = 1;
  for (int dim = 0; dim < shape.rank; dim++)
    size *= shape.dims[dim];
  return size;
}

static inline int coordinate(Shape shape, int rank, int dim) {
  for (int later = shape.rank - 1; later > dim; later--)
    rank /= shape.dims[later];
  return rank % shape.dims[dim];
}

static inline int world_size(void) {
  int size;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  return size;
}

/* A grid on the first ranks; MPI_COMM_NULL on the others. */
static inline MPI_Comm make_grid(Shape shape) {
  const int periods[3] = {0, 0, 0};
  MPI_Comm grid;
  MPI_Cart_create(MPI_COMM_WORLD, shape.rank, shape.dims, periods, 0, &grid);
  return grid;
}

/* Calls `test` on each of the shapes that fit, with a different block of case numbers for each. */
static inline void on_grids(const Shape *shapes, int count, long cases, void (*test)(Shape, MPI_Fint)) {
  for (int s = 0; s < count; s++) {
    MPI_Comm grid = size_of(shapes[s]) <= world_size() ? make_grid(shapes[s]) : MPI_COMM_NULL;
    if (grid == MPI_COMM_NULL)
      continue;
    for (long number = 0; number < cases; number++) {
      begin_case(s * 1000000L + number);
      test(shapes[s], MPI_Comm_c2f(grid));
    }
    MPI_Comm_free(&grid);
  }
}

static inline int finish(void) {
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0)
    puts("passed");
  return MPI_Finalize();
}

#endif
