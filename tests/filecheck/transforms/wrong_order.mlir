// A pass refuses a kernel that it would misread, and so leave without its messages or its work.
// RUN: not mpiopt %S/Inputs/smooth.mlir --sharding-propagation --bind-contract 2>&1 | FileCheck %s --check-prefix=UNSPLIT
// RUN: not mpiopt %S/Inputs/smooth.mlir --import-kernel --assign-workspace 2>&1 | FileCheck %s --check-prefix=EARLY
// RUN: mpiopt %S/Inputs/smooth.mlir --shard-partition --bind-contract --assign-buffers -o %t
// RUN: not mpiopt %t --emit=c 2>&1 | FileCheck %s --check-prefix=AGAIN
// RUN: not mpiopt %t --fuse-siblings 2>&1 | FileCheck %s --check-prefix=LATE

// UNSPLIT: error: this kernel is not ready for 'bind-contract'
// UNSPLIT: note: run --shard-partition first

// EARLY: error: this kernel is not ready for 'assign-workspace'
// EARLY: note: run --shard-partition --bind-contract --assign-buffers first

// AGAIN: error: this kernel is past 'shard-partition', too late for 'normalize-core'
// LATE: error: this kernel is past 'assign-buffers', too late for 'fuse-siblings'
