/* The grid and the sub-communicators of converted shard ops, and the entry to a per-rank kernel. */
#ifndef MPIOPT_GROUPS_H
#define MPIOPT_GROUPS_H

#include "context.h"
#include "memory.h"
#include "split.h"
#include <mpi.h>
#include <stdarg.h>
#include <string.h>

/* Fills in the sizes that are 0. A kernel's communicator is Cartesian and knows them; the world's are ours to choose. */
static inline void mpiopt_complete_grid(MPI_Comm comm, int rank, int *sizes) {
  int ranks, periods[MPIOPT_MAX_GRID_RANK], coords[MPIOPT_MAX_GRID_RANK];
  MPI_Comm_size(comm, &ranks);
  if (comm == MPI_COMM_WORLD)
    MPI_Dims_create(ranks, rank, sizes);
  else
    MPI_Cart_get(comm, rank, sizes, periods, coords);
}

/* The size along one axis of a grid. Its `rank` sizes follow, each 0 if it is left to run time. */
static inline int mpiopt_grid_size(MPI_Comm comm, int axis, int rank, ...) {
  int sizes[MPIOPT_MAX_GRID_RANK];
  va_list list;
  va_start(list, rank);
  for (int k = 0; k < rank; k++)
    sizes[k] = va_arg(list, int);
  va_end(list);
  mpiopt_complete_grid(comm, rank, sizes);
  return sizes[axis];
}

typedef struct {
  int rank, count, sizes[MPIOPT_MAX_GRID_RANK], axes[MPIOPT_MAX_GRID_RANK];
} mpiopt_group_key;

/* A list of the groups made so far, kept as an attribute of the communicator that they came from. */
typedef struct mpiopt_made_group {
  struct mpiopt_made_group *next;
  mpiopt_group_key key;
  MPI_Comm comm;
} mpiopt_made_group;

static int mpiopt_groups_keyval = MPI_KEYVAL_INVALID;

static inline int mpiopt_free_groups(MPI_Comm comm, int keyval, void *attribute, void *extra) {
  (void)comm, (void)keyval, (void)extra;
  for (mpiopt_made_group *group = (mpiopt_made_group *)attribute, *next; group; group = next) {
    next = group->next;
    MPI_Comm_free(&group->comm);
    free(group);
  }
  return MPI_SUCCESS;
}

/* Just below the tags of converted shard messages, and far from a program's own. */
#define MPIOPT_GROUP_TAG 32500

/* Only the members take part, as in the collectives that will use it. MPI_Comm_split would need every rank. */
static inline MPI_Comm mpiopt_make_group(MPI_Comm comm, mpiopt_group_key key) {
  int me, members = 1, strides[MPIOPT_MAX_GRID_RANK];
  MPI_Comm_rank(comm, &me);
  mpiopt_complete_grid(comm, key.rank, key.sizes);
  for (int axis = key.rank - 1, stride = 1; axis >= 0; stride *= key.sizes[axis--])
    strides[axis] = stride;
  for (int k = 0; k < key.count; k++)
    members *= key.sizes[key.axes[k]];
  int *ranks = (int *)mpiopt_allocate(members * (int64_t)sizeof(int), 16);
  for (int member = 0; member < members; member++) {
    ranks[member] = me;
    for (int k = key.count - 1, rest = member; k >= 0; k--) {
      const int size = key.sizes[key.axes[k]], stride = strides[key.axes[k]];
      ranks[member] += (rest % size - me / stride % size) * stride;
      rest /= size;
    }
  }
  MPI_Group all, some;
  MPI_Comm made;
  MPI_Comm_group(comm, &all);
  MPI_Group_incl(all, members, ranks, &some);
  MPI_Comm_create_group(comm, some, MPIOPT_GROUP_TAG, &made);
  MPI_Group_free(&some);
  MPI_Group_free(&all);
  free(ranks);
  return made;
}

/* The ranks that differ from this one only along `count` axes of a grid, numbered by them; made once.
   The grid's `rank` sizes follow, as for mpiopt_grid_size, and then the axes, major first. */
static inline MPI_Comm mpiopt_group(MPI_Comm comm, int count, int rank, ...) {
  mpiopt_group_key key = {rank, count, {0}, {0}};
  va_list list;
  va_start(list, rank);
  for (int k = 0; k < rank + count; k++)
    *(k < rank ? &key.sizes[k] : &key.axes[k - rank]) = va_arg(list, int);
  va_end(list);

  if (mpiopt_groups_keyval == MPI_KEYVAL_INVALID)
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, mpiopt_free_groups, &mpiopt_groups_keyval, NULL);
  mpiopt_made_group *first = NULL, **link = &first;
  int found;
  MPI_Comm_get_attr(comm, mpiopt_groups_keyval, &first, &found);
  for (; found && *link; link = &(*link)->next)
    if (memcmp(&(*link)->key, &key, sizeof key) == 0)
      return (*link)->comm;
  const mpiopt_made_group group = {NULL, key, mpiopt_make_group(comm, key)};
  *link = (mpiopt_made_group *)mpiopt_allocate(sizeof group, 16);
  **link = group;
  if (!found)
    MPI_Comm_set_attr(comm, mpiopt_groups_keyval, first);
  return group.comm;
}

/* What `mpi.comm_world` means in a kernel that was written as per-rank code. */
static inline MPI_Comm mpiopt_world(const mpiopt_context *ctx) { return ctx->comm; }

/* A split gives no communicator to a rank whose colour is MPI_UNDEFINED. */
static inline void mpiopt_free_split(MPI_Comm comm) {
  if (comm != MPI_COMM_NULL)
    MPI_Comm_free(&comm);
}

static inline int64_t mpiopt_grid_dimension(const mpiopt_context *ctx, int dim) { return ctx->dims[dim]; }

static inline int64_t mpiopt_tile_extent(mpiopt_split split) { return split.end - split.first; }

#endif
