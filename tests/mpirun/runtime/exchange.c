/* Random exchanges against an oracle that looks at every element on every rank. Usage: exchange CASES */
#include "exchange.h"
#include "harness.h"
#include "schemes.h"
#include <string.h>

enum { MAX_RANKS = 64, AXES = 4, NEEDS = 4, FIELDS = 3 };

/* The traffic of one start, as MPI sees it. Sends are synchronous. */
typedef struct {
  int64_t bytes[MAX_RANKS], messages[MAX_RANKS];
  const char *address[MAX_RANKS];
} Flow;

static struct {
  Flow sent, received;
  int64_t collectives, collective_bytes;
} traffic;

static void record(Flow *flow, const void *data, int bytes, int peer) {
  if (flow->messages[peer]++ == 0)
    flow->address[peer] = (const char *)data;
  flow->bytes[peer] += bytes;
}

static void record_collective(const int *received, MPI_Comm comm) {
  int size, rank;
  MPI_Comm_size(comm, &size), MPI_Comm_rank(comm, &rank);
  traffic.collectives++;
  for (int member = 0; member < size; member++)
    traffic.collective_bytes += member == rank ? 0 : received[member];
}

int MPI_Isend(const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Request *request) {
  CHECK(type == MPI_BYTE && tag >= 0 && tag <= 32767);
  record(&traffic.sent, data, count, peer);
  return PMPI_Issend(data, count, type, peer, tag, comm, request);
}

int MPI_Send_init(const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
                  MPI_Request *request) {
  return PMPI_Ssend_init(data, count, type, peer, tag, comm, request);
}

int MPI_Irecv(void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm, MPI_Request *request) {
  record(&traffic.received, data, count, peer);
  return PMPI_Irecv(data, count, type, peer, tag, comm, request);
}

int MPI_Iallgatherv(const void *out, int count, MPI_Datatype out_type, void *in, const int *counts, const int *offsets,
                    MPI_Datatype in_type, MPI_Comm comm, MPI_Request *request) {
  record_collective(counts, comm);
  return PMPI_Iallgatherv(out, count, out_type, in, counts, offsets, in_type, comm, request);
}

int MPI_Ialltoallv(const void *out, const int *out_counts, const int *out_offsets, MPI_Datatype out_type, void *in,
                   const int *counts, const int *offsets, MPI_Datatype in_type, MPI_Comm comm, MPI_Request *request) {
  record_collective(counts, comm);
  return PMPI_Ialltoallv(out, out_counts, out_offsets, out_type, in, counts, offsets, in_type, comm, request);
}

typedef enum { NEIGHBOURS, ALLGATHER, ALLTOALL } Pattern;

typedef struct {
  mpiopt_field *field;
  bool window;
  int rank, needs, leading; /* `leading` axes go up to the last split one */
  int64_t size, elements, owned;
  unsigned axes;
  Scheme scheme[AXES];
  bool wanted[MAX_RANKS][NEEDS][AXES][MAX_EXTENT];
  bool cyclic_need[AXES];
  char *tiles[2], *storage;
} Array;

typedef struct {
  mpiopt_plan *plan;
  Pattern pattern;
  bool persistent;
  int count;
  Array arrays[FIELDS];
} Exchange;

static Shape shape;
static mpiopt_context *ctx;

/* Picks a reach for one axis of one need, and marks what each rank then wants. */
static mpiopt_reach random_reach(Array *array, int need, int axis, Pattern pattern) {
  const Scheme *own = &array->scheme[axis];
  const int64_t extent = own->extent, style = pattern == ALLTOALL ? 0 : pick(0, 7);
  const unsigned allowed = pattern == ALLGATHER ? ~array->axes : ~0u;
  const bool exact = style <= 1, constant = style == 2, reuse = style >= 4 && pattern != ALLGATHER;
  const Scheme *reused = &array->scheme[style == 7 ? pick(0, array->rank - 1) : axis];
  const Scheme over = reuse && !reused->width ? *reused
                                              : random_scheme(ctx, shape, pick(0, 3) ? extent : pick(0, 12),
                                                              constant ? 0 : allowed, exact && array->window);
  int64_t lo = 0, hi = over.extent, scale = 1, below = 0, above = 0, divisor = 1;
  if (!exact) {
    lo = pick(0, 5) ? pick(-1, 1) : pick(0, hi), hi -= pick(0, 5) ? pick(-1, 1) : pick(0, hi);
    below = pick(0, 5) ? pick(-2, 1) : pick(-extent, extent), above = below + (pick(0, 5) ? pick(0, 3) : pick(-1, 9));
    if (pick(0, 3) == 0)
      scale = pick(-3, 3), divisor = pick(1, 3);
    if (scale < 0)
      below += extent, above += extent;
  }
  for (int rank = 0; rank < size_of(shape); rank++) {
    bool *wanted = array->wanted[rank][need][axis];
    int64_t least = constant ? lo : INT64_MAX, most = constant ? hi - 1 : INT64_MIN;
    for (int64_t i = 0; i < over.extent && !constant; i++)
      if (lo <= i && i < hi && over.owner[i] == part_of(shape, &over, rank))
        for (int64_t b = below; b <= above; b++) {
          least = mpiopt_min(least, floor_of(scale * i + b, divisor));
          most = mpiopt_max(most, floor_of(scale * i + b, divisor));
        }
    for (int64_t i = 0; i < extent; i++)
      wanted[i] = least <= i && i <= most && (!over.width || over.owner[i] == part_of(shape, &over, rank));
  }
  array->cyclic_need[axis] = over.width;
  return exact      ? mpiopt_owned(over.split)
         : constant ? mpiopt_range(lo, hi)
                    : mpiopt_mapped(over.split, lo, hi, scale, below, above, divisor);
}

static void add_random_array(Exchange *exchange, Array *array) {
  static const int64_t sizes[] = {1, 2, 4, 8, 12}, extents[] = {0, MAX_EXTENT, 20, 8, 5};
  array->window = exchange->pattern != NEIGHBOURS || pick(0, 2) == 0;
  array->rank = (int)(pick(0, 9) ? pick(1, 3) : pick(0, AXES));
  array->size = sizes[pick(0, 4)], array->needs = array->window ? 1 : (int)pick(0, NEEDS);
  array->axes = 0, array->leading = 0, array->elements = array->owned = 1;
  mpiopt_split s[AXES] = {mpiopt_whole(0), mpiopt_whole(0), mpiopt_whole(0), mpiopt_whole(0)};
  for (int axis = 0; axis < array->rank; axis++) {
    const int64_t extent = pick(0, 5) ? pick(3, extents[array->rank]) : pick(0, 4);
    array->scheme[axis] = random_scheme(ctx, shape, extent, ~array->axes, array->window);
    s[axis] = array->scheme[axis].split;
    array->axes |= array->scheme[axis].axes;
    array->leading = array->scheme[axis].count ? axis + 1 : array->leading;
    array->elements *= extent, array->owned *= s[axis].end - s[axis].first;
  }
  array->field = (array->window ? mpiopt_add_window : mpiopt_add_halo)(exchange->plan, array->size, array->rank, s[0],
                                                                       s[1], s[2], s[3]);
  for (int need = 0; need < array->needs; need++) {
    mpiopt_reach r[AXES] = {mpiopt_range(0, 0), mpiopt_range(0, 0), mpiopt_range(0, 0), mpiopt_range(0, 0)};
    for (int axis = 0; axis < array->rank; axis++)
      r[axis] = random_reach(array, need, axis, exchange->pattern);
    mpiopt_need(array->field, r[0], r[1], r[2], r[3]);
  }
}

static void unravel(const Array *array, int64_t element, int64_t *index) {
  for (int axis = array->rank - 1; axis >= 0; element /= array->scheme[axis--].extent)
    index[axis] = element % array->scheme[axis].extent;
}

static bool wants(const Array *array, int rank, const int64_t *index) {
  for (int need = 0; need < array->needs; need++) {
    int axis = 0;
    while (axis < array->rank && array->wanted[rank][need][axis][index[axis]])
      axis++;
    if (axis == array->rank)
      return true;
  }
  return false;
}

static bool holds(const Array *array, int rank, const int64_t *index) {
  for (int axis = 0; axis < array->rank; axis++)
    if (array->scheme[axis].owner[index[axis]] != part_of(shape, &array->scheme[axis], rank))
      return false;
  return true;
}

/* Which copy of a replicated array a rank has a part of. */
static int replica(const Array *array, int rank) {
  int number = 0;
  for (int dim = 0; dim < shape.rank; dim++)
    number = number * shape.dims[dim] + (array->axes >> dim & 1 ? 0 : coordinate(shape, rank, dim));
  return number;
}

/* Differs between arrays, replicas and rounds, so that data from the wrong one shows. */
static void value_of(const Array *array, int64_t element, int round, uint64_t *value) {
  value[0] = scramble((uint64_t)(((element * 64 + replica(array, ctx->rank)) * 8 + round) * 512 + array->elements));
  value[1] = ~value[0];
}

static void fill_tile(Array *array, char *tile, int round) {
  int64_t index[AXES];
  uint64_t value[2];
  for (int64_t element = 0; element < array->elements; element++)
    if (unravel(array, element, index), holds(array, ctx->rank, index))
      value_of(array, element, round, value), memcpy(tile, value, (size_t)array->size), tile += array->size;
}

static char *halo_address(const Array *array, const int64_t *i) {
  const mpiopt_field *field = array->field;
  void *leading = array->leading == 0   ? field->tile
                  : array->leading == 1 ? mpiopt_at1(field, i[0])
                  : array->leading == 2 ? mpiopt_at2(field, i[0], i[1])
                  : array->leading == 3 ? mpiopt_at3(field, i[0], i[1], i[2])
                                        : mpiopt_at4(field, i[0], i[1], i[2], i[3]);
  int64_t rest = 0;
  for (int axis = array->leading; axis < array->rank; axis++)
    rest = rest * array->scheme[axis].extent + i[axis];
  return (char *)leading + rest * array->size;
}

static void check_values(const Array *array, int round) {
  int64_t index[AXES], found = 0;
  uint64_t value[2];
  for (int64_t element = 0; element < array->elements; element++)
    if (unravel(array, element, index), wants(array, ctx->rank, index)) {
      const char *address = array->window ? array->storage + found++ * array->size : halo_address(array, index);
      value_of(array, element, round, value);
      CHECK(memcmp(address, value, (size_t)array->size) == 0);
    }
}

/* A window is just its need. A halo is the hull of the needs, whole along unsplit axes, less the tile. */
static void check_storage(const Array *array) {
  int64_t index[AXES], lo[AXES], hi[AXES], wanted = 0, volume = 1, overlap = 1;
  for (int axis = 0; axis < AXES; axis++)
    lo[axis] = MAX_EXTENT, hi[axis] = 0;
  for (int64_t element = 0; element < array->elements; element++)
    if (unravel(array, element, index), wants(array, ctx->rank, index)) {
      wanted++;
      for (int axis = 0; axis < array->rank; axis++)
        lo[axis] = mpiopt_min(lo[axis], index[axis]), hi[axis] = mpiopt_max(hi[axis], index[axis] + 1);
    }
  for (int axis = 0; axis < array->rank; axis++) {
    const mpiopt_split *split = &array->scheme[axis].split;
    if (array->window) {
      const mpiopt_box *held = &((const mpiopt_demand *)array->field->needs.items)->box;
      volume *= held->on[axis].hi - held->on[axis].lo;
      CHECK(!wanted || held->on[axis].lo == (array->cyclic_need[axis] ? 0 : lo[axis]));
      continue;
    }
    if (!array->scheme[axis].count)
      lo[axis] = 0, hi[axis] = split->extent;
    volume *= hi[axis] - lo[axis];
    overlap *= mpiopt_max(mpiopt_min(hi[axis], split->end) - mpiopt_max(lo[axis], split->first), 0);
  }
  CHECK(!array->window || volume == wanted);
  CHECK(array->field->bytes == array->size * (array->window ? wanted : wanted ? volume - overlap : 0));
}

/* A message is in row-major order unless a later axis is block-cyclic, or the first one is so at both ends. */
static bool is_reordered(const Array *array) {
  for (int axis = 0; axis < array->rank; axis++)
    if (array->window && (array->scheme[axis].width != 0) + array->cyclic_need[axis] > (axis == 0))
      return true;
  return false;
}

/* The least that one rank can send to another, and where this rank has it if that is one contiguous run. */
static int64_t least_bytes(const Exchange *exchange, int sender, int receiver, const char **run) {
  int64_t bytes = 0, index[AXES];
  for (const Array *array = exchange->arrays; array < exchange->arrays + exchange->count; array++) {
    if (sender == receiver || replica(array, sender) != replica(array, receiver))
      continue;
    int64_t held = 0, wanted = 0;
    const int64_t earlier_arrays = bytes;
    for (int64_t element = 0; element < array->elements; element++) {
      unravel(array, element, index);
      const bool is_held = holds(array, sender, index), is_wanted = wants(array, receiver, index);
      if (is_held && is_wanted) {
        const char *address = sender == ctx->rank ? array->field->tile + held * array->size
                              : array->window     ? array->storage + wanted * array->size
                                                  : halo_address(array, index);
        const bool continues = *run && !earlier_arrays && address == *run + bytes && !is_reordered(array);
        *run = bytes == 0 ? address : continues ? *run : NULL;
        bytes += array->size;
      }
      held += is_held, wanted += is_wanted;
    }
  }
  return bytes;
}

static void check_flow(const Flow *flow, int peer, int64_t bytes, const char *run) {
  CHECK(flow->bytes[peer] == bytes);
  CHECK(flow->messages[peer] == (bytes + MPIOPT_MAX_COUNT - 1) / MPIOPT_MAX_COUNT);
  CHECK(!bytes || !run || flow->address[peer] == run);
}

static void check_traffic(const Exchange *exchange) {
  const Array *array = exchange->arrays;
  int members = 0;
  for (int rank = 0; rank < size_of(shape); rank++)
    members += replica(array, rank) == replica(array, ctx->rank);
  const bool collective =
      exchange->pattern != NEIGHBOURS && members > 1 && array->elements * array->size <= MPIOPT_MAX_COUNT;
  int64_t lacking = 0;
  for (int peer = 0; peer < size_of(shape); peer++) {
    const char *from = NULL, *to = NULL;
    const int64_t sent = least_bytes(exchange, ctx->rank, peer, &from);
    const int64_t received = least_bytes(exchange, peer, ctx->rank, &to);
    check_flow(&traffic.sent, peer, collective ? 0 : sent, from);
    check_flow(&traffic.received, peer, collective ? 0 : received, to);
    lacking += received;
  }
  CHECK(traffic.collectives == (collective && MPIOPT_OVERLAP_COLLECTIVES));
  CHECK(!traffic.collectives || traffic.collective_bytes == lacking);
}

/* Of just the right size, so that AddressSanitizer sees any overrun. */
static char *allocate(int64_t bytes) { return bytes ? (char *)malloc((size_t)bytes) : NULL; }

static void describe(Exchange *exchange, int slot) {
  exchange->pattern = pick(0, 3) ? NEIGHBOURS : pick(0, 1) ? ALLGATHER : ALLTOALL;
  exchange->plan = mpiopt_plan_begin(ctx, slot,
                                     exchange->pattern == NEIGHBOURS  ? MPIOPT_NEIGHBOURS
                                     : exchange->pattern == ALLGATHER ? MPIOPT_ALLGATHER
                                                                      : MPIOPT_ALLTOALL);
  exchange->count = exchange->pattern != NEIGHBOURS || pick(0, 1) ? 1 : (int)pick(2, FIELDS);
  for (int a = 0; a < exchange->count; a++)
    add_random_array(exchange, &exchange->arrays[a]);
  mpiopt_plan_commit(exchange->plan);
  if ((exchange->persistent = pick(0, 3) == 0))
    mpiopt_plan_persist(exchange->plan);
  for (Array *array = exchange->arrays; array < exchange->arrays + exchange->count; array++) {
    check_storage(array);
    array->tiles[0] = allocate(array->owned * array->size), array->tiles[1] = allocate(array->owned * array->size);
    mpiopt_attach(array->field, array->storage = allocate(array->field->bytes));
  }
}

/* Some ranks move their buffers between rounds, and others do not. */
static void start(Exchange *exchange, int round) {
  for (Array *array = exchange->arrays; array < exchange->arrays + exchange->count; array++) {
    const uint64_t moves = scramble((uint64_t)(current_case * 512 + ctx->rank * 8 + round));
    char *tile = array->tiles[moves % 4 == 0];
    fill_tile(array, tile, round);
    mpiopt_source(array->field, tile);
    if (array->window && moves / 4 % 4 == 0) {
      char *moved = allocate(array->field->bytes);
      free(array->storage);
      mpiopt_attach(array->field, array->storage = moved);
    }
  }
  memset(&traffic, 0, sizeof traffic);
  mpiopt_start(exchange->plan);
  if (round == 0)
    check_traffic(exchange);
}

/* Two plans are in flight at once. */
static void test_exchanges(Shape grid_shape, MPI_Fint grid) {
  static Exchange exchanges[2];
  shape = grid_shape;
  ctx = mpiopt_enter("exchange", grid, shape.rank, NULL, 0);
  describe(&exchanges[0], (int)pick(0, 3));
  describe(&exchanges[1], 40000 + (int)pick(0, 3));
  for (int round = 0; round < (exchanges[0].persistent || exchanges[1].persistent ? 4 : 2); round++) {
    start(&exchanges[0], round), start(&exchanges[1], round);
    mpiopt_poll(exchanges[round % 2].plan);
    for (int e = 1; e >= 0; e--) {
      mpiopt_wait(exchanges[e].plan);
      for (int a = 0; a < exchanges[e].count; a++)
        check_values(&exchanges[e].arrays[a], round);
    }
  }
  for (int e = 0; e < 2; e++)
    for (Array *array = exchanges[e].arrays; array < exchanges[e].arrays + exchanges[e].count; array++)
      free(array->tiles[0]), free(array->tiles[1]), free(array->storage);
}

/* Describing is local, so one rank can play any of 900 million. A search among them all would never end. */
static void test_huge_grid(bool corners) {
  static mpiopt_context huge;
  huge.grid_rank = 2, huge.dims[0] = huge.dims[1] = 30000, huge.coords[0] = 12345, huge.coords[1] = 29998;
  huge.rank = 12345 * 30000 + 29998;
  const int64_t n = 30000 * 16, long_n = n * n;
  const mpiopt_split rows = mpiopt_block(&huge, n, 1, 0), columns = mpiopt_block(&huge, n, 1, 1);
  const mpiopt_split line = mpiopt_block(&huge, long_n, 2, 1, 0);
  mpiopt_plan *plan = mpiopt_plan_begin(&huge, 0, MPIOPT_NEIGHBOURS);
  mpiopt_field *u = mpiopt_add_halo(plan, 8, 2, rows, columns), *v = mpiopt_add_halo(plan, 8, 1, line);
  mpiopt_need(u, mpiopt_shifted(rows, 0, n, -1, 1), mpiopt_shifted(columns, 0, n, -corners, corners));
  mpiopt_need(u, mpiopt_owned(rows), mpiopt_shifted(columns, 0, n, -1, 1));
  mpiopt_need(v, mpiopt_shifted(line, 0, long_n, -1, 1));
  mpiopt_plan_commit(plan);
  CHECK(plan->messages.count == (corners ? 16 : 8) && u->bytes == 8 * (18 * 18 - 16 * 16) && v->bytes == 16);
}

static void test_high_ranks(void) {
  static mpiopt_context alone;
  static char tile[256];
  const mpiopt_split two = mpiopt_whole(2);
  mpiopt_field *u = mpiopt_add_halo(mpiopt_plan_begin(&alone, 0, MPIOPT_NEIGHBOURS), 1, 8, two, two, two, two, two,
                                    two, two, two);
  mpiopt_source(u, tile);
  CHECK(mpiopt_at5(u, 1, 0, 0, 1, 1) == tile + 0x98 && mpiopt_at6(u, 1, 1, 0, 0, 0, 1) == tile + 0xC4);
  CHECK(mpiopt_at7(u, 0, 1, 0, 1, 0, 1, 1) == tile + 0x56 && mpiopt_at8(u, 0, 0, 1, 0, 1, 1, 0, 1) == tile + 0x2D);
}

static bool inside(int rank, const int64_t *box, const int64_t *point) {
  for (int axis = 0; axis < rank; axis++)
    if (point[axis] < box[2 * axis] || point[axis] >= box[2 * axis + 1])
      return false;
  return true;
}

static void test_rim(void) {
  const int rank = (int)pick(1, 3);
  int64_t outer[6], inner[6], parts[6][6];
  bool filled[6];
  for (int k = 0; k < 6; k++)
    outer[k] = k % 2 ? pick(1, 5) : pick(0, 2), inner[k] = pick(0, 5);
  for (int side = 0; side < 2 * rank; side++)
    filled[side] = mpiopt_rim(rank, side, outer, inner, parts[side]);
  bool used[6] = {false};
  for (int64_t p = 0; p < 6 * 6 * 6; p++) {
    const int64_t point[] = {p % 6, p / 6 % 6, p / 36};
    int covers = 0;
    for (int side = 0; side < 2 * rank; side++)
      if (filled[side] && inside(rank, parts[side], point))
        covers++, used[side] = true;
    CHECK(covers == (inside(rank, outer, point) && !inside(rank, inner, point)));
  }
  for (int side = 0; side < 2 * rank; side++)
    CHECK(used[side] == filled[side]);
}

int main(int argc, char **argv) {
  static const Shape shapes[] = {
      {1, {1}},       {1, {2}},       {1, {3}},       {1, {4}},       {1, {5}},       {1, {6}},       {1, {64}},
      {2, {1, 2}},    {2, {2, 2}},    {2, {2, 3}},    {2, {3, 2}},    {2, {5, 1}},    {2, {8, 8}},    {3, {2, 1, 1}},
      {3, {2, 1, 2}}, {3, {1, 3, 2}}, {3, {3, 2, 1}}, {3, {2, 2, 2}}, {3, {2, 3, 2}}, {3, {4, 4, 4}}};
  MPI_Init(&argc, &argv);
  on_grids(shapes, sizeof shapes / sizeof *shapes, atol(argv[1]), test_exchanges);
  for (long number = 0; number < 300; number++)
    begin_case(number), test_rim();
  if (MPIOPT_MAX_COUNT > 1000)
    test_huge_grid(false), test_huge_grid(true);
  test_high_ranks();
  return finish();
}
