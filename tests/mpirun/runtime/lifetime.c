/* What a context makes, keeps and frees, and how it fails. Usage: lifetime [FAULT] */
#include "harness.h"
#include <stdbool.h>
#include <string.h>

typedef struct {
  long blocks, communicators, operations, requests;
} Resources;

static Resources live;
static long allocations, communicators_made;

static void *count_block(void *block, bool is_new) { return allocations++, live.blocks += is_new, block; }
static void *counted_realloc(void *block, size_t bytes) {
  const bool is_new = !block;
  return count_block(realloc(block, bytes), is_new);
}
static void counted_free(void *block) { live.blocks -= block != NULL, free(block); }

/* Only the helpers' own calls are counted, not those inside the MPI library. */
#define malloc(bytes) count_block(malloc(bytes), true)
#define calloc(count, bytes) count_block(calloc(count, bytes), true)
#define realloc counted_realloc
#define free counted_free
#define MPI_Comm_dup(...) (live.communicators++, communicators_made++, PMPI_Comm_dup(__VA_ARGS__))
#define MPI_Comm_split(...) (live.communicators++, communicators_made++, PMPI_Comm_split(__VA_ARGS__))
#define MPI_Comm_free(comm) (live.communicators--, PMPI_Comm_free(comm))
#define MPI_Op_create(...) (live.operations++, PMPI_Op_create(__VA_ARGS__))
#define MPI_Op_free(op) (live.operations--, PMPI_Op_free(op))
#define MPI_Send_init(...) (live.requests++, PMPI_Send_init(__VA_ARGS__))
#define MPI_Recv_init(...) (live.requests++, PMPI_Recv_init(__VA_ARGS__))
#define MPI_Request_free(request) (live.requests--, PMPI_Request_free(request))
#pragma GCC poison MPI_Type_commit

#include "exchange.h"
#include "reduce.h"

#undef MPI_Comm_free
#undef free

/* A kernel that uses a persistent halo, an allgather on a subgrid and an operation of our own. */
static void kernel(MPI_Comm grid, int64_t n, uint8_t *workspace, int64_t workspace_size) {
  mpiopt_context *ctx = mpiopt_enter("kernel", MPI_Comm_c2f(grid), 2, workspace, workspace_size);
  const mpiopt_split rows = mpiopt_block(ctx, n, 1, 0);
  int64_t *tile = (int64_t *)mpiopt_reserve(ctx, 0, (rows.end - rows.first) * 8);
  for (int64_t i = rows.first; i < rows.end; i++)
    tile[i - rows.first] = i;

  mpiopt_plan *halo = mpiopt_plan_begin(ctx, 0, MPIOPT_NEIGHBOURS);
  mpiopt_plan *gather = mpiopt_plan_begin(ctx, 1, MPIOPT_ALLGATHER);
  mpiopt_field *near = mpiopt_add_halo(halo, 8, 1, rows), *all = mpiopt_add_window(gather, 8, 1, rows);
  mpiopt_need(near, mpiopt_shifted(rows, 0, n, -1, 1));
  mpiopt_need(all, mpiopt_range(0, n));
  mpiopt_plan_commit(halo), mpiopt_plan_commit(gather), mpiopt_plan_persist(halo);
  int64_t *whole = (int64_t *)mpiopt_reserve(ctx, 1, all->bytes);
  mpiopt_attach(all, whole), mpiopt_attach(near, mpiopt_reserve(ctx, 2, near->bytes));
  mpiopt_source(all, tile), mpiopt_source(near, tile);
  for (int round = 0; round < 2; round++)
    mpiopt_start(halo), mpiopt_wait(halo);
  uint8_t sum = 200;
  mpiopt_start(gather);
  mpiopt_allreduce_start(ctx, 0, 1, &sum, 1, MPIOPT_I8, MPIOPT_ADD);
  mpiopt_wait(gather), mpiopt_reduce_wait(ctx, 0);

  CHECK(sum == (uint8_t)(200 * ctx->dims[0]) && whole[n - 1] == n - 1);
  CHECK(rows.end == n || *(int64_t *)mpiopt_at1(near, rows.end) == rows.end);
  void *volatile far_away = mpiopt_at1(near, INT64_MAX - n); /* for the sanitizers to look at */
  (void)far_away;
}

static void test_warm_calls(Shape shape) {
  MPI_Comm grid = make_grid(shape);
  MPI_Request callers_own;
  int nothing, done;
  MPI_Irecv(&nothing, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, grid, &callers_own);
  kernel(grid, 40, NULL, 0);
  const Resources warm = live;
  const long allocated = allocations, made = communicators_made;
  CHECK(warm.blocks > 0 && warm.communicators == 2 && warm.requests > 0 && warm.operations == 0);
  for (current_case = 0; current_case < 10000; current_case++)
    kernel(grid, 10 + current_case % 31, NULL, 0);
  CHECK(memcmp(&live, &warm, sizeof live) == 0 && allocations == allocated && communicators_made == made);
  MPI_Test(&callers_own, &done, MPI_STATUS_IGNORE);
  CHECK(!done);
  MPI_Cancel(&callers_own), MPI_Wait(&callers_own, MPI_STATUS_IGNORE);
  MPI_Comm_free(&grid);
}

/* Handles are reused, here for grids of other shapes; and a duplicate does not inherit the context. */
static void test_new_communicators(int ranks) {
  const Shape shapes[] = {{2, {ranks, 1}}, {2, {1, ranks}}};
  for (current_case = 0; current_case < 6; current_case++) {
    MPI_Comm grid = make_grid(shapes[current_case % 2]), copy;
    kernel(grid, 9, NULL, 0);
    PMPI_Comm_dup(grid, &copy);
    MPI_Comm_free(&grid);
    kernel(copy, 9, NULL, 0);
    MPI_Comm_free(&copy);
    CHECK(!live.blocks && !live.communicators && !live.operations && !live.requests);
  }
}

static void test_scratch(MPI_Comm grid) {
  uint8_t *workspace = (uint8_t *)aligned_alloc(256, 1024);
  for (int call = 0; call < 2; call++) {
    mpiopt_context *ctx = mpiopt_enter("scratch", MPI_Comm_c2f(grid), 2, workspace, 768);
    CHECK(mpiopt_reserve(ctx, 0, 65) == workspace);
    CHECK(mpiopt_reserve(ctx, 1, 1) == mpiopt_cached(ctx, 1, 1));
    CHECK(mpiopt_reserve(ctx, 2, 0) == workspace + 448);
    for (int slot = 0; slot < 100; slot++) {
      char *block = (char *)mpiopt_reserve(ctx, slot, slot * (call + 1));
      CHECK(block && (uintptr_t)block % 64 == 0 && block == mpiopt_cached(ctx, slot, 0));
      memset(block, slot, (size_t)(slot * (call + 1)));
    }
    for (int slot = 1; slot < 100; slot++)
      CHECK(*(char *)mpiopt_cached(ctx, slot, 1) == slot);
  }
  free(workspace);
}

/* Errors return, as they do under mpi4py. */
static void provoke(const char *fault, MPI_Comm grid) {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN), MPI_Comm_set_errhandler(grid, MPI_ERRORS_RETURN);
  mpiopt_enter("earlier_mpi", MPI_Comm_c2f(grid), 2, NULL, 0);
  mpiopt_context *ctx = mpiopt_enter("faulty_mpi", MPI_Comm_c2f(strcmp(fault, "topology") ? grid : MPI_COMM_WORLD),
                                     strcmp(fault, "rank") ? 2 : 3, NULL, 0);
  mpiopt_require(ctx, strcmp(fault, "size"), "N must be at least 4");
  if (!strcmp(fault, "memory"))
    mpiopt_cached(ctx, 0, INT64_MAX / 2);
  if (!strcmp(fault, "mpi"))
    MPI_Bcast(ctx, 1, MPI_BYTE, world_size(), mpiopt_subgrid(ctx, 1));
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  const Shape column = {2, {world_size(), 1}};
  MPI_Comm never_freed = make_grid(column);
  if (argc > 1)
    provoke(argv[1], never_freed);
  test_warm_calls(column);
  test_new_communicators(world_size());
  test_scratch(never_freed);
  kernel(never_freed, 9, NULL, 0);
  return finish();
}
