/* Lets a program read and write numbers, in files of its rank's own, and counts what it fails to give back.
   Link with --wrap for each __wrap_ function. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static FILE *in, *out;
static int live_blocks, communicators;

static void open_streams(void) {
  char path[4096];
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  snprintf(path, sizeof path, "%s/%d.in", getenv("STREAMS"), rank);
  in = fopen(path, "rb");
  snprintf(path, sizeof path, "%s/%d.out", getenv("STREAMS"), rank);
  out = fopen(path, "wb");
}

double take(void) {
  double number;
  if (!in) open_streams();
  if (fread(&number, sizeof number, 1, in) != 1) abort();
  return number;
}

void give(double number) {
  if (!out) open_streams();
  fwrite(&number, sizeof number, 1, out);
}

void give_counts(void) {
  give(live_blocks);
  give(communicators);
}

#define WRAP(result, name, parameters) result __real_##name parameters; result __wrap_##name parameters

WRAP(void *, aligned_alloc, (size_t alignment, size_t bytes)) {
  return live_blocks++, __real_aligned_alloc(alignment, bytes);
}

WRAP(void *, malloc, (size_t bytes)) { return live_blocks++, __real_malloc(bytes); }

WRAP(void, free, (void *block)) { live_blocks--, __real_free(block); }

WRAP(int, MPI_Comm_create_group, (MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *made)) {
  return communicators++, __real_MPI_Comm_create_group(comm, group, tag, made);
}

WRAP(int, MPI_Comm_split, (MPI_Comm comm, int colour, int key, MPI_Comm *made)) {
  return communicators++, __real_MPI_Comm_split(comm, colour, key, made);
}
