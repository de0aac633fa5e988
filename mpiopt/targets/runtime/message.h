/* What converted mpi ops need besides the calls themselves. */
#ifndef MPIOPT_MESSAGE_H
#define MPIOPT_MESSAGE_H

#include <limits.h>
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>

/* MPI counts in int. A larger count ends the job rather than lose elements. */
static inline int mpiopt_count(int64_t elements) {
  if (elements > INT_MAX) {
    fprintf(stderr, "%lld elements are too many for one MPI call\n", (long long)elements);
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  return (int)elements;
}

/* `count` copies of `part`, `stride` bytes apart. It frees `part`, unless that is predefined. */
static inline MPI_Datatype mpiopt_repeat(MPI_Datatype part, int count, int64_t stride) {
  MPI_Datatype whole;
  int integers, addresses, types, combiner;
  MPI_Type_create_hvector(count, 1, (MPI_Aint)stride, part, &whole);
  MPI_Type_get_envelope(part, &integers, &addresses, &types, &combiner);
  if (combiner != MPI_COMBINER_NAMED) MPI_Type_free(&part);
  return whole;
}

/* The send buffer of a reduction: MPI must be told when it is the receive buffer too. */
static inline void *mpiopt_in_place(void *send, void *receive) { return send == receive ? MPI_IN_PLACE : send; }

static inline int mpiopt_error_class(int code) {
  MPI_Error_class(code, &code);
  return code;
}

#ifndef MPI_ERR_ERRHANDLER /* Before MPI 4, no error is of this class. */
#define MPI_ERR_ERRHANDLER (-1)
#endif

#ifndef MPI_ERR_PROC_ABORTED /* Before MPI 4, no error is of this class. */
#define MPI_ERR_PROC_ABORTED (-1)
#endif

#ifndef MPI_ERR_SESSION /* Before MPI 4, no error is of this class. */
#define MPI_ERR_SESSION (-1)
#endif

#ifndef MPI_ERR_VALUE_TOO_LARGE /* Before MPI 4, no error is of this class. */
#define MPI_ERR_VALUE_TOO_LARGE (-1)
#endif

#endif
