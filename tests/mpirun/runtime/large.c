/* More than 2^31 elements in one message and in one reduction, on 2 ranks. It takes several gigabytes. */
#include "exchange.h"
#include "harness.h"
#include "reduce.h"

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  const Shape pair = {1, {2}};
  const int64_t n = ((int64_t)1 << 31) + 12345;
  mpiopt_context *ctx = mpiopt_enter("large", MPI_Comm_c2f(make_grid(pair)), 1, NULL, 0);
  uint8_t *data = (uint8_t *)mpiopt_cached(ctx, 0, n);
  for (int64_t i = 0; ctx->rank == 0 && i < n; i++)
    data[i] = (uint8_t)(i % 251);

  /* Rank 0 owns the only row, and rank 1 needs it. */
  mpiopt_plan *plan = mpiopt_plan_begin(ctx, 0, MPIOPT_NEIGHBOURS);
  mpiopt_field *row = mpiopt_add_halo(plan, 1, 2, mpiopt_block(ctx, 1, 1, 0), mpiopt_whole(n));
  mpiopt_need(row, mpiopt_range(0, 1), mpiopt_range(0, n));
  mpiopt_plan_commit(plan);
  CHECK(row->bytes == (ctx->rank ? n : 0));
  mpiopt_attach(row, data), mpiopt_source(row, data);
  mpiopt_start(plan), mpiopt_wait(plan);

  mpiopt_allreduce(ctx, 1, data, n, MPIOPT_I8, MPIOPT_ADD);
  for (int64_t i = 0; i < n; i++)
    CHECK(data[i] == (uint8_t)(i % 251 * 2));
  return finish();
}
