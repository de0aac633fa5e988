/* The main program of a simulated run: `simulated BUFFERS CALLS POINT_SECONDS TRAFFIC GRID...`.
   SimGrid runs a copy of it for each rank, all in one process. simulator.py lays out the file that it maps. */
#define _POSIX_C_SOURCE 200809L
#include <fcntl.h>
#include <inttypes.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The file begins with one of these for each rank. */
typedef struct {
  int64_t start, bytes; /* of the rank's buffers, which begin with the offset of each argument */
  int64_t allocated, points;
  double seconds;
  char where[88];
} Record;

typedef void Observer(const char *call, int peer, int64_t sent, int64_t received);
void mpiopt_probe(char *where, Observer *observer, int synchronous);
void call_kernel(char *buffers, const int64_t *offsets, MPI_Fint comm);

static Record *record;
static double point_seconds;
static int rank, in_kernel;

void mpiopt_charge(int64_t points) {
  record->points += points;
  if (points > 0) smpi_execute((double)points * point_seconds);
}

/* The linker sends the kernel's allocations here, and not those of the library. */
#define COUNT(name, parameters, arguments, bytes) \
  void *__real_##name parameters; \
  void *__wrap_##name parameters { \
    if (in_kernel) record->allocated += (int64_t)(bytes); \
    return __real_##name arguments; \
  }

COUNT(malloc, (size_t size), (size), size)
COUNT(calloc, (size_t count, size_t size), (count, size), count * size)
COUNT(realloc, (void *block, size_t size), (block, size), size)

/* For MPI_IN_PLACE, SimGrid 3.32 sends from a copy that it has freed by then. Ours lasts until the buffer's next use. */
typedef struct Copy { void *of, *bytes; struct Copy *next; } Copy;
int __real_PMPI_Iallreduce(const void *, void *, int, MPI_Datatype, MPI_Op, MPI_Comm, MPI_Request *);

int __wrap_PMPI_Iallreduce(const void *out, void *in, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm,
                           MPI_Request *request) {
  static Copy *copies;
  if (out == MPI_IN_PLACE && count > 0) {
    Copy *copy = copies;
    while (copy && copy->of != in) copy = copy->next;
    if (!copy && (copy = __real_malloc(sizeof *copy))) *copy = (Copy){in, NULL, copies}, copies = copy;
    int size;
    PMPI_Type_size(type, &size);
    if (!copy || !(copy->bytes = __real_realloc(copy->bytes, (size_t)count * (size_t)size))) return MPI_ERR_NO_MEM;
    out = memcpy(copy->bytes, in, (size_t)count * (size_t)size);
  }
  return __real_PMPI_Iallreduce(out, in, count, type, op, comm, request);
}

/* SimGrid's own would be reported as a deadlock. */
int MPI_Abort(MPI_Comm comm, int status) {
  (void)comm;
  snprintf(record->where, sizeof record->where, "%s", __func__);
  _exit(status);
}

static void log_traffic(const char *call, int peer, int64_t sent, int64_t received) {
  printf("traffic,%d,%s,%d,%" PRId64 ",%" PRId64 "\n", rank, call, peer, sent, received);
}

static char *map(int file, int64_t start, int64_t bytes, int sharing) {
  void *mapped = mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE, sharing, file, start);
  if (mapped == MAP_FAILED) perror("cannot map the buffers"), abort();
  return mapped;
}

/* Ranks leave a barrier at different times, so they agree on a moment instead. */
static void start_together(MPI_Comm comm) {
  double moment = MPI_Wtime();
  MPI_Allreduce(MPI_IN_PLACE, &moment, 1, MPI_DOUBLE, MPI_MAX, comm);
  moment += 1;
  if (MPI_Wtime() < moment) smpi_execute(moment - MPI_Wtime());
}

int main(int argc, char **argv) {
  enum { BUFFERS = 1, CALLS, POINT_SECONDS, TRAFFIC, GRID };
  MPI_Init(&argc, &argv);
  int grid[16], periods[16] = {0};
  for (int dim = 0; dim < argc - GRID; dim++) grid[dim] = atoi(argv[GRID + dim]);
  MPI_Comm comm;
  MPI_Cart_create(MPI_COMM_WORLD, argc - GRID, grid, periods, 0, &comm);
  MPI_Comm_rank(comm, &rank);
  point_seconds = atof(argv[POINT_SECONDS]);

  const int calls = atoi(argv[CALLS]);
  for (int call = 1; call <= calls; call++) {
    const int file = open(argv[BUFFERS], O_RDWR);
    if (!record) record = (Record *)map(file, 0, (rank + 1) * (int64_t)sizeof(Record), MAP_SHARED) + rank;
    /* Only the last call leaves its mark, so each begins with the same inputs. */
    char *buffers = map(file, record->start, record->bytes, call == calls ? MAP_SHARED : MAP_PRIVATE);
    close(file);
    mpiopt_probe(record->where, NULL, 0);
    start_together(comm);
    mpiopt_probe(record->where, call == 1 && atoi(argv[TRAFFIC]) ? log_traffic : NULL, 0);
    const double start = MPI_Wtime();
    record->points = 0, in_kernel = 1;
    call_kernel(buffers, (const int64_t *)buffers, MPI_Comm_c2f(comm));
    record->seconds = MPI_Wtime() - start, in_kernel = 0;
    munmap(buffers, (size_t)record->bytes);
  }
  snprintf(record->where, sizeof record->where, "returned from the kernel");
  MPI_Finalize();
  return 0;
}
