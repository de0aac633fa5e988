// DEFINE: %{buffer} = mpiopt --import-kernel --simplify-core --fuse-producers --shard-partition --bind-contract --assign-buffers
// RUN: %{buffer} --tile-time --split-guards --block-registers --interleave-vectors %S/../../../../examples/jacobi_2d.mlir | FileCheck %s --check-prefix=CACHED
// RUN: %{buffer} --split-guards --interleave-vectors %S/../../../../examples/jacobi_2d.mlir | FileCheck %s --check-prefix=UNCACHED
// RUN: mpiopt %S/../Inputs/nine_rows.mlir --emit=c --disable join-rows | FileCheck %s --check-prefix=C

// Three rows of four vectors each.
// CACHED: tile.nest {{.*}}steps=[3, 1], abreast=4)

// A stencil of few rows that waits for memory is left alone.
// UNCACHED: tile.nest
// UNCACHED-NOT: abreast

// Nine rows are read in two stages, and the sum keeps its order.
// C-LABEL: /* nine_rows_mpi
// C: vf64 part[8];
// C: for (int64_t n = 0; n < 8; n++)
// C: x_im4[j]
// C: vf64_load_near(&x_row[j], 1)
// C: for (int64_t n = 0; n < 8; n++)
// C: part[n] + vf64_load(&x_ip1[j])
// C: x_ip4[j]
// C: for (int64_t n = 0; n < 8; n++)
// C: vf64_stream(&out_row[j]
