/* Calls the two kernels of test_contract.py through their header. This file is both C and C++. */
#include "kernels.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 3, COLUMNS = 5, WARM_UP = 100, CALLS = 10000 };

static long handles; /* made and not freed */

#define COUNTED(change, name, parameters, arguments) \
  int MPI_##name parameters { return handles += change, PMPI_##name arguments; }
#define MAKES_REQUEST(name, buffer) \
  COUNTED(1, name, (buffer b, int n, MPI_Datatype t, int peer, int tag, MPI_Comm c, MPI_Request *r), \
          (b, n, t, peer, tag, c, r))

COUNTED(1, Comm_dup, (MPI_Comm c, MPI_Comm *made), (c, made))
COUNTED(1, Comm_split, (MPI_Comm c, int colour, int key, MPI_Comm *made), (c, colour, key, made))
COUNTED(-1, Comm_free, (MPI_Comm *c), (c))
COUNTED(1, Type_commit, (MPI_Datatype *t), (t))
COUNTED(-1, Type_free, (MPI_Datatype *t), (t))
COUNTED(1, Op_create, (MPI_User_function *f, int commutes, MPI_Op *op), (f, commutes, op))
COUNTED(-1, Op_free, (MPI_Op *op), (op))
MAKES_REQUEST(Send_init, const void *)
MAKES_REQUEST(Recv_init, void *)
COUNTED(-1, Request_free, (MPI_Request *r), (r))

static long heap_bytes(void) { return (long)(mallinfo2().uordblks + mallinfo2().hblkhd); }

int main(int argc, char **argv) {
  int ranks, rank, periodic = 0;
  MPI_Comm grid;
  MPI_Init(&argc, &argv);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Cart_create(MPI_COMM_WORLD, 1, &ranks, &periodic, 0, &grid);
  const MPI_Fint comm = MPI_Comm_c2f(grid);

  double field[ROWS * COLUMNS], sum = 0;
  int8_t bytes[ROWS], wrapped = 0;
  const int64_t size = owned_names_mpi_workspace_bytes(ROWS, COLUMNS, 0.5, 1, comm);
  uint8_t *workspace = (uint8_t *)aligned_alloc(256, (size_t)(size + 256) / 256 * 256);
  long handles_before = 0, heap_before = 0;
  for (int call = -WARM_UP; call < CALLS; call++) {
    if (call == 0)
      handles_before = handles, heap_before = heap_bytes();
    for (int i = 0; i < ROWS * COLUMNS; i++)
      field[i] = rank * ROWS + i / COLUMNS, bytes[i % ROWS] = 100;
    owned_names_mpi(&sum, field, ROWS, COLUMNS, 0.5, 1, comm, call % 2 ? workspace : NULL, call % 2 ? size : 0);
    wrapping_mpi(bytes, &wrapped, ROWS, comm, NULL, 0);
  }
  const long new_handles = handles - handles_before, new_bytes = heap_bytes() - heap_before;
  MPI_Comm_free(&grid);
  printf("{\"workspace\": %ld, \"sum\": %g, \"wrapped\": %d, \"new_handles\": %ld, \"new_bytes\": %ld, \"left\": %ld}\n",
         (long)size, sum, wrapped, new_handles, new_bytes, handles + 1);
  free(workspace);
  return MPI_Finalize();
}
