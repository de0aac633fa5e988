/* What mpi_ops.mlir cannot say in the mpi dialect. */
#include <mpi.h>
#include <stdio.h>

void errors_return(void) { MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN); }

void passed(void) { puts("passed"); }
