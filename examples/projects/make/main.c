/* Lets half a sine wave decay along a rod, and compares it with the exact answer. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "diffuse_mpi.h"

int main(int argc, char **argv) {
  const int64_t points = 101, steps = 500;
  const double rate = 0.25, wave = acos(-1.0) / (double)(points - 1);

  int ranks, rank;
  MPI_Comm line;
  MPI_Init(&argc, &argv);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Cart_create(MPI_COMM_WORLD, 1, &ranks, (int[]){0}, 0, &line);
  MPI_Comm_rank(line, &rank);

  /* The first ranks hold one point more than the others. */
  const int64_t share = points / ranks, extra = points % ranks;
  const int64_t count = share + (rank < extra), first = rank * share + (rank < extra ? rank : extra);
  double *u = malloc((size_t)(count + 1) * sizeof *u);
  if (!u) MPI_Abort(line, 1);
  for (int64_t i = 0; i < count; i++) u[i] = sin(wave * (double)(first + i));

  /* N is LOCAL, as the header says. Without a workspace the kernel allocates what it needs, and keeps it. */
  diffuse_mpi(u, count, steps, rate, MPI_Comm_c2f(line), NULL, 0);

  const double decay = pow(1 - 2 * rate * (1 - cos(wave)), (double)steps);
  int wrong = 0;
  for (int64_t i = 0; i < count; i++) wrong += !(fabs(u[i] - decay * sin(wave * (double)(first + i))) < 1e-12);
  MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, line);
  if (rank == 0) printf("the wave decays to %.6f; %d points are wrong\n", decay, wrong);

  free(u);
  MPI_Comm_free(&line);
  MPI_Finalize();
  return wrong != 0;
}
