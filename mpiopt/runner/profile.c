/* The clock behind `mpiopt-run --profile`, which is linked into a kernel's library. */
#include <mpi.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  const char *kind, *title, *source;
  int64_t runs;
  double seconds;
} Phase;

static Phase *phases;
static int count, current = -1;
static double since;

void mpiopt_mark_phase(int number, const char *kind, const char *title, const char *source) {
  const double now = PMPI_Wtime();
  if (current >= 0) phases[current].seconds += now - since;
  current = number, since = now;
  if (number < 0) return;
  if (number >= count) {
    if (!(phases = realloc(phases, (size_t)(number + 1) * sizeof *phases))) abort();
    memset(phases + count, 0, (size_t)(number + 1 - count) * sizeof *phases);
    count = number + 1;
  }
  phases[number] = (Phase){kind, title, source, phases[number].runs + 1, phases[number].seconds};
}

/* Moves what a phase has gathered to `taken`. Gives 0 past the last phase. */
int mpiopt_take_phase(int number, Phase *taken) {
  if (number >= count) return 0;
  *taken = phases[number];
  phases[number].runs = 0, phases[number].seconds = 0;
  return 1;
}
