// DEFINE: %{join} = mpiopt --import-kernel --simplify-core --fuse-producers --shard-partition --bind-contract --assign-buffers --tile-time --split-guards --block-registers --join-rows
// RUN: %{join} %S/../../../../examples/heat_3d.mlir | FileCheck %s --check-prefix=PLANES
// RUN: %{join} %S/../../../../examples/jacobi_2d.mlir | FileCheck %s --check-prefix=STRIPS
// RUN: mpiopt %S/../Inputs/nine_rows.mlir --emit=c | FileCheck %s --check-prefix=C

// Three planes run at once, and the rows of each are joined.
// PLANES: tile.nest {{.*}}steps=[3, 1, 1], joined=True)

// A wavefront in two dimensions cuts the rows, which leaves gaps of any width.
// STRIPS: tile.nest
// STRIPS-NOT: joined

// The sheet is loaded beforehand. Its stores skip the border, and the cache.
// C-LABEL: /* nine_rows_mpi
// C: mpiopt_sheet_rows(
// C: mpiopt_warm(
// C-NOT: mpiopt_prefetch
// C: vf64_stream_in_rows(
