#ifndef MPIOPT_PARTITIONED_H
#define MPIOPT_PARTITIONED_H

#include "neighbours.h"
#include "plan.h"
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

#if MPI_VERSION >= 4
/* Partitions are equal, so there are as many, up to 8, as divide the message. */
static inline int mpiopt_partitions(const mpiopt_message *message) {
  int partitions = 8;
  while (message->bytes % partitions)
    partitions--;
  return partitions;
}
#endif

#if MPI_VERSION >= 4
/* Starts all messages, then packs the sends, and releases each partition once it is full. */
static inline void mpiopt_post_partitioned(mpiopt_plan *plan) {
  mpiopt_message *messages = (mpiopt_message *)plan->messages.items;
  for (int m = 0; m < plan->messages.count; m++) {
    mpiopt_message *message = &messages[m];
    const int partitions = mpiopt_partitions(message), bytes = message->bytes / partitions;
    if (message->persistent == MPI_REQUEST_NULL && m < plan->receive_count)
      MPI_Precv_init(mpiopt_address(message->place), partitions, bytes, MPI_BYTE, message->peer, plan->tag,
                     plan->ctx->comm, MPI_INFO_NULL, &message->persistent);
    else if (message->persistent == MPI_REQUEST_NULL)
      MPI_Psend_init(mpiopt_address(message->place), partitions, bytes, MPI_BYTE, message->peer, plan->tag,
                     plan->ctx->comm, MPI_INFO_NULL, &message->persistent);
    MPI_Start(&message->persistent);
    ((MPI_Request *)plan->requests.items)[m] = message->persistent;
  }
  const mpiopt_copy *copy = (const mpiopt_copy *)plan->copies.items;
  int64_t packed = 0; /* the copies fill the buffer in the order of the messages */
  for (int m = plan->receive_count; m < plan->messages.count; m++)
    for (int p = 0, partitions = mpiopt_partitions(&messages[m]); p < partitions; p++) {
      for (; packed < messages[m].place.offset + messages[m].bytes / partitions * (p + 1); copy++)
        if (copy->stage == MPIOPT_STREAM) {
          mpiopt_copy_nest(copy, copy->depth, mpiopt_address(copy->from), mpiopt_address(copy->to));
          packed = copy->to.offset + copy->bytes;
        }
      MPI_Pready(p, messages[m].persistent);
    }
}
#endif

static inline void mpiopt_route_partitioned(mpiopt_plan *plan) {
#if MPI_VERSION >= 4
  plan->partitioned = plan->buffered = true; /* a request is bound to one address, and the tile's may change */
  mpiopt_route_neighbours(plan);
  mpiopt_copy *copies = (mpiopt_copy *)plan->copies.items;
  for (int c = 0; c < plan->copies.count; c++)
    if (copies[c].stage == MPIOPT_PACK)
      copies[c].stage = MPIOPT_STREAM;
  plan->launch = mpiopt_post_partitioned;
#else
  mpiopt_route_neighbours(plan);
#endif
}

/* As MPIOPT_NEIGHBOURS, by partitioned messages if the library has them. The fields' storage must stay where it is. */
#define MPIOPT_PARTITIONED mpiopt_route_partitioned

#endif
