/* Plans a nine-point halo for the middle rank of a SIDE x SIDE grid, which takes no communication, and prints how
   many messages, basic blocks and bytes that took. It is built with -fsanitize-coverage=trace-pc. */
#include "exchange.h"

static long long blocks;

#if defined(__clang__)
__attribute__((no_sanitize("coverage")))
#else
__attribute__((no_sanitize_coverage))
#endif
void __sanitizer_cov_trace_pc(void) { blocks++; }

int main(int argc, char **argv) {
  const int side = atoi(argv[argc - 1]), middle = side / 2;
  static mpiopt_context ctx;
  ctx.kernel = "set_up", ctx.grid_rank = 2, ctx.rank = middle * side + middle;
  ctx.dims[0] = ctx.dims[1] = side, ctx.coords[0] = ctx.coords[1] = middle;

  const int64_t n = 128 * (int64_t)side;
  const mpiopt_split rows = mpiopt_block(&ctx, n, 1, 0), columns = mpiopt_block(&ctx, n, 1, 1);
  mpiopt_plan *plan = mpiopt_plan_begin(&ctx, 0, MPIOPT_NEIGHBOURS);
  mpiopt_field *u = mpiopt_add_halo(plan, sizeof(double), 2, rows, columns);
  mpiopt_need(u, mpiopt_shifted(rows, 1, n - 1, -1, 1), mpiopt_shifted(columns, 1, n - 1, -1, 1));
  mpiopt_plan_commit(plan);

  const int64_t lists = plan->peers.capacity * (int64_t)sizeof(int) +
                        plan->copies.capacity * (int64_t)sizeof(mpiopt_copy) +
                        plan->messages.capacity * (int64_t)(sizeof(mpiopt_message) + sizeof(MPI_Request));
  printf("%d %lld %lld\n", plan->messages.count, blocks, (long long)(u->bytes + plan->packed_bytes + lists));
  return 0;
}
