/* The standard deviation of the numbers 0 to 999, by two kernels that share a communicator and a workspace. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "center_mpi.h"
#include "norm_mpi.h"

int main(int argc, char **argv) {
  const int64_t total = 1000;

  int ranks, rank, periodic = 0;
  MPI_Comm line;
  MPI_Init(&argc, &argv);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Cart_create(MPI_COMM_WORLD, 1, &ranks, &periodic, 0, &line);
  MPI_Comm_rank(line, &rank);
  const MPI_Fint comm = MPI_Comm_c2f(line);

  const int64_t share = total / ranks, extra = total % ranks;
  const int64_t count = share + (rank < extra), first = rank * share + (rank < extra ? rank : extra);
  double *x = (double *)malloc((size_t)(count + 1) * sizeof *x);

  /* A workspace is aligned to 256 bytes, and aligned_alloc wants a multiple of that. */
  const int64_t for_center = center_mpi_workspace_bytes(count, comm), for_norm = norm_mpi_workspace_bytes(count, comm);
  const int64_t bytes = ((for_center > for_norm ? for_center : for_norm) / 256 + 1) * 256;
  uint8_t *workspace = (uint8_t *)aligned_alloc(256, (size_t)bytes);
  if (!x || !workspace) MPI_Abort(line, 1);

  double length;
  for (int64_t i = 0; i < count; i++) x[i] = (double)(first + i);
  center_mpi(x, count, comm, workspace, bytes);
  norm_mpi(&length, x, count, comm, workspace, bytes);

  const double deviation = length / sqrt((double)total), exact = sqrt((double)(total * total - 1) / 12);
  if (rank == 0) printf("the standard deviation is %.6f, and should be %.6f\n", deviation, exact);

  free(workspace);
  free(x);
  MPI_Comm_free(&line);
  MPI_Finalize();
  return !(fabs(deviation - exact) < 1e-9);
}
