/* PMPI wrappers that are linked into a kernel's library, and so see its MPI calls and nobody else's.
   They note which call the rank is in, report what each call moves, and can make every send synchronous. */
#include <mpi.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { WHERE_BYTES = 64, NO_PEER = -1 };

/* One call's traffic with other ranks. `peer` is a rank of MPI_COMM_WORLD. */
typedef struct { int peer; int64_t sent, received; } Moved;
typedef void Observer(const char *call, int peer, int64_t sent, int64_t received);

static char nowhere[WHERE_BYTES], *where = nowhere;
static Observer *observer;
static int synchronous;

void mpiopt_probe(char *where_, Observer *observer_, int synchronous_) {
  where = where_, observer = observer_, synchronous = synchronous_;
}

static const Moved NOTHING = {NO_PEER, 0, 0};

static void report(const char *call, Moved moved) { observer(call, moved.peer, moved.sent, moved.received); }
static int ranks(MPI_Comm comm) { int n; PMPI_Comm_size(comm, &n); return n; }
static int self(MPI_Comm comm) { int r; PMPI_Comm_rank(comm, &r); return r; }

static int64_t bytes(int64_t count, MPI_Datatype type) {
  MPI_Count size = 0;
  if (count) PMPI_Type_size_x(type, &size);
  return count * size;
}

static Moved message(MPI_Comm comm, int peer, int64_t sent, int64_t received) {
  if (peer == MPI_PROC_NULL || peer == self(comm)) return NOTHING;
  Moved moved = {NO_PEER, sent, received};
  if (peer != MPI_ANY_SOURCE) {
    MPI_Group group, world;
    PMPI_Comm_group(comm, &group), PMPI_Comm_group(MPI_COMM_WORLD, &world);
    PMPI_Group_translate_ranks(group, 1, &peer, world, &moved.peer);
    PMPI_Group_free(&group), PMPI_Group_free(&world);
  }
  return moved;
}

static Moved collective(MPI_Comm comm, int64_t sent, int64_t received) {
  return ranks(comm) > 1 ? (Moved){NO_PEER, sent, received} : NOTHING;
}

/* The bytes of every other rank's block. `types` has one entry for each rank, or is NULL. */
static int64_t others(MPI_Comm comm, const int *counts, MPI_Datatype type, const MPI_Datatype *types) {
  int64_t total = 0;
  for (int r = 0, n = ranks(comm), me = self(comm); r < n; r++)
    if (r != me) total += bytes(counts[r], types ? types[r] : type);
  return total;
}

#define LIST(...) __VA_ARGS__
#define TRACK(result, call) strcpy(where, __func__); const int result = call; *where = 0
#define WRAP_CALL(name, parameters, call, moved) \
  int MPI_##name parameters { \
    if (observer) report(__func__, moved); \
    TRACK(result, call); \
    return result; \
  }
#define WRAP(name, parameters, arguments, moved) WRAP_CALL(name, parameters, PMPI_##name arguments, moved)
#define WRAP_BOTH(name, started, parameters, arguments, moved) \
  WRAP(name, parameters, arguments, moved) \
  WRAP(started, (LIST parameters, MPI_Request *request), (LIST arguments, request), moved)

/* Point to point. */

#define OUT const void *out, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm
#define IN void *in, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm
#define ENVELOPE count, type, peer, tag, comm
#define SENT message(comm, peer, bytes(count, type), 0)
#define RECEIVED message(comm, peer, 0, bytes(count, type))

WRAP_CALL(Send, (OUT), (synchronous ? PMPI_Ssend : PMPI_Send)(out, ENVELOPE), SENT)
WRAP_CALL(Isend, (OUT, MPI_Request *request), (synchronous ? PMPI_Issend : PMPI_Isend)(out, ENVELOPE, request), SENT)
WRAP_BOTH(Ssend, Issend, (OUT), (out, ENVELOPE), SENT)
WRAP(Recv, (IN, MPI_Status *status), (in, ENVELOPE, status), RECEIVED)
WRAP(Irecv, (IN, MPI_Request *request), (in, ENVELOPE, request), RECEIVED)

int MPI_Sendrecv(const void *out, int count, MPI_Datatype type, int peer, int tag, void *in, int in_count,
                 MPI_Datatype in_type, int source, int in_tag, MPI_Comm comm, MPI_Status *status) {
  if (observer) report(__func__, SENT), report("", message(comm, source, 0, bytes(in_count, in_type)));
  TRACK(result, PMPI_Sendrecv(out, count, type, peer, tag, in, in_count, in_type, source, in_tag, comm, status));
  return result;
}

/* Persistent requests: what one moves is noted when it is made, and reported each time that it starts. */

typedef struct Persistent { MPI_Request request; const char *call; Moved moved; struct Persistent *next; } Persistent;
static Persistent *persistent;

static Persistent **find(MPI_Request request) {
  Persistent **link = &persistent;
  while (*link && (*link)->request != request) link = &(*link)->next;
  return link;
}

#define WRAP_INIT(name, parameters, call, moved) \
  int MPI_##name(LIST parameters, MPI_Request *request) { \
    const int result = call; \
    Persistent *entry = malloc(sizeof *entry); \
    if (!entry) return MPI_ERR_NO_MEM; \
    *entry = (Persistent){*request, __func__, moved, persistent}; \
    persistent = entry; \
    return result; \
  }

WRAP_INIT(Send_init, (OUT), (synchronous ? PMPI_Ssend_init : PMPI_Send_init)(out, ENVELOPE, request), SENT)
WRAP_INIT(Ssend_init, (OUT), PMPI_Ssend_init(out, ENVELOPE, request), SENT)
WRAP_INIT(Recv_init, (IN), PMPI_Recv_init(in, ENVELOPE, request), RECEIVED)

#if MPI_VERSION >= 4
#define PARTITIONED int partitions, MPI_Count count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Info info
WRAP_INIT(Psend_init, (const void *out, PARTITIONED), PMPI_Psend_init(out, partitions, ENVELOPE, info, request),
          message(comm, peer, bytes(partitions * count, type), 0))
WRAP_INIT(Precv_init, (void *in, PARTITIONED), PMPI_Precv_init(in, partitions, ENVELOPE, info, request),
          message(comm, peer, 0, bytes(partitions * count, type)))
#endif

static Moved started(int count, const MPI_Request *requests) {
  for (int i = 0; i < count; i++) {
    const Persistent *entry = *find(requests[i]);
    if (entry) report(entry->call, entry->moved);
  }
  return NOTHING;
}

WRAP(Start, (MPI_Request *request), (request), started(1, request))
WRAP(Startall, (int count, MPI_Request requests[]), (count, requests), started(count, requests))

int MPI_Request_free(MPI_Request *request) {
  Persistent **link = find(*request), *entry = *link;
  if (entry) *link = entry->next, free(entry);
  return PMPI_Request_free(request);
}

/* Completion, and the making of communicators. */

WRAP(Wait, (MPI_Request *request, MPI_Status *status), (request, status), NOTHING)
WRAP(Waitall, (int count, MPI_Request requests[], MPI_Status *statuses), (count, requests, statuses), NOTHING)
WRAP(Waitany, (int count, MPI_Request requests[], int *index, MPI_Status *status), (count, requests, index, status),
     NOTHING)
WRAP(Test, (MPI_Request *request, int *done, MPI_Status *status), (request, done, status), NOTHING)
WRAP(Testall, (int count, MPI_Request requests[], int *done, MPI_Status *statuses), (count, requests, done, statuses),
     NOTHING)
WRAP(Probe, (int peer, int tag, MPI_Comm comm, MPI_Status *status), (peer, tag, comm, status), NOTHING)
WRAP(Comm_dup, (MPI_Comm comm, MPI_Comm *made), (comm, made), NOTHING)
WRAP(Comm_split, (MPI_Comm comm, int colour, int key, MPI_Comm *made), (comm, colour, key, made), NOTHING)
WRAP(Cart_sub, (MPI_Comm comm, const int kept[], MPI_Comm *made), (comm, kept, made), NOTHING)

/* Collectives. A reduction or a broadcast counts its buffer once; the others count each block that changes rank. */

#define SIZE bytes(count, type)
#define BLOCKS ((ranks(comm) - 1) * SIZE)
#define AT_ROOT(yes, no) (self(comm) == root ? (yes) : (no))
#define REDUCTION const void *out, void *in, int count, MPI_Datatype type, MPI_Op op
#define REDUCE out, in, count, type, op
#define OUT_BLOCK const void *out, int out_count, MPI_Datatype out_type
#define IN_BLOCK void *in, int count, MPI_Datatype type
#define IN_BLOCKS void *in, const int counts[], const int offsets[], MPI_Datatype type
#define OUT_BLOCKS const void *out, const int out_counts[], const int out_offsets[], MPI_Datatype out_type
#define ONE_TO_ONE out, out_count, out_type, in, count, type
#define ONE_TO_MANY out, out_count, out_type, in, counts, offsets, type
#define THEIRS others(comm, counts, type, NULL)

WRAP_BOTH(Barrier, Ibarrier, (MPI_Comm comm), (comm), NOTHING)
WRAP_BOTH(Bcast, Ibcast, (IN_BLOCK, int root, MPI_Comm comm), (in, count, type, root, comm),
          collective(comm, AT_ROOT(SIZE, 0), AT_ROOT(0, SIZE)))
WRAP_BOTH(Reduce, Ireduce, (REDUCTION, int root, MPI_Comm comm), (REDUCE, root, comm),
          collective(comm, AT_ROOT(0, SIZE), AT_ROOT(SIZE, 0)))
WRAP_BOTH(Allreduce, Iallreduce, (REDUCTION, MPI_Comm comm), (REDUCE, comm), collective(comm, SIZE, SIZE))
WRAP_BOTH(Scan, Iscan, (REDUCTION, MPI_Comm comm), (REDUCE, comm), collective(comm, SIZE, SIZE))
WRAP_BOTH(Exscan, Iexscan, (REDUCTION, MPI_Comm comm), (REDUCE, comm), collective(comm, SIZE, SIZE))
WRAP_BOTH(Reduce_scatter_block, Ireduce_scatter_block, (REDUCTION, MPI_Comm comm), (REDUCE, comm),
          collective(comm, BLOCKS, BLOCKS))
WRAP_BOTH(Reduce_scatter, Ireduce_scatter,
          (const void *out, void *in, const int counts[], MPI_Datatype type, MPI_Op op, MPI_Comm comm),
          (out, in, counts, type, op, comm),
          collective(comm, THEIRS, (ranks(comm) - 1) * bytes(counts[self(comm)], type)))
WRAP_BOTH(Allgather, Iallgather, (OUT_BLOCK, IN_BLOCK, MPI_Comm comm), (ONE_TO_ONE, comm),
          collective(comm, BLOCKS, BLOCKS))
WRAP_BOTH(Alltoall, Ialltoall, (OUT_BLOCK, IN_BLOCK, MPI_Comm comm), (ONE_TO_ONE, comm),
          collective(comm, BLOCKS, BLOCKS))
WRAP_BOTH(Gather, Igather, (OUT_BLOCK, IN_BLOCK, int root, MPI_Comm comm), (ONE_TO_ONE, root, comm),
          collective(comm, AT_ROOT(0, bytes(out_count, out_type)), AT_ROOT(BLOCKS, 0)))
WRAP_BOTH(Scatter, Iscatter, (OUT_BLOCK, IN_BLOCK, int root, MPI_Comm comm), (ONE_TO_ONE, root, comm),
          collective(comm, AT_ROOT((ranks(comm) - 1) * bytes(out_count, out_type), 0), AT_ROOT(0, SIZE)))
WRAP_BOTH(Allgatherv, Iallgatherv, (OUT_BLOCK, IN_BLOCKS, MPI_Comm comm), (ONE_TO_MANY, comm),
          collective(comm, (ranks(comm) - 1) * bytes(counts[self(comm)], type), THEIRS))
WRAP_BOTH(Gatherv, Igatherv, (OUT_BLOCK, IN_BLOCKS, int root, MPI_Comm comm), (ONE_TO_MANY, root, comm),
          collective(comm, AT_ROOT(0, bytes(out_count, out_type)), AT_ROOT(THEIRS, 0)))
WRAP_BOTH(Scatterv, Iscatterv, (OUT_BLOCKS, IN_BLOCK, int root, MPI_Comm comm),
          (out, out_counts, out_offsets, out_type, in, count, type, root, comm),
          collective(comm, AT_ROOT(others(comm, out_counts, out_type, NULL), 0), AT_ROOT(0, SIZE)))
WRAP_BOTH(Alltoallv, Ialltoallv, (OUT_BLOCKS, IN_BLOCKS, MPI_Comm comm),
          (out, out_counts, out_offsets, out_type, in, counts, offsets, type, comm),
          collective(comm, out == MPI_IN_PLACE ? THEIRS : others(comm, out_counts, out_type, NULL), THEIRS))
WRAP_BOTH(Alltoallw, Ialltoallw,
          (const void *out, const int out_counts[], const int out_offsets[], const MPI_Datatype out_types[], void *in,
           const int counts[], const int offsets[], const MPI_Datatype types[], MPI_Comm comm),
          (out, out_counts, out_offsets, out_types, in, counts, offsets, types, comm),
          collective(comm,
                     out == MPI_IN_PLACE ? others(comm, counts, MPI_BYTE, types)
                                         : others(comm, out_counts, MPI_BYTE, out_types),
                     others(comm, counts, MPI_BYTE, types)))
