// A tile that is still to be read through its halo may not receive a message.
shard.grid @fields_grid(shape = ?)
func.func @fields(
    %v0: tensor<?x3xf64> {mpiopt.name = "a0", mpiopt.shape = ["N + 2", 3]},
    %v4: tensor<?x3xf64> {mpiopt.name = "a1", mpiopt.shape = ["N + 2", 3], mpiopt.replicatable},
    %v5: tensor<?x3xf64> {mpiopt.name = "a2", mpiopt.shape = ["N + 2", 3]},
    %v6: tensor<?x3xf64> {mpiopt.name = "a3", mpiopt.shape = ["N + 2", 3]},
    %v14: index {mpiopt.name = "n4"})
    -> (tensor<?x3xf64> {mpiopt.name = "a1"}, tensor<?x3xf64> {mpiopt.name = "a0"}, tensor<3x?xf64> {mpiopt.name = "out2"}) attributes {mpiopt.kernel} {
  %v1 = arith.constant 0 : index
  %v2 = tensor.dim %v0, %v1 : tensor<?x3xf64>
  %v3 = arith.constant 2 : index
  %N = arith.subi %v2, %v3 : index
  %v15 = arith.constant 1 : index
  %v16 = arith.constant 1 : index
  %v7, %v8, %v9 = scf.for %v13 = %v15 to %v14 step %v16 iter_args(%v10 = %v0, %v11 = %v4, %v12 = %v5) -> (tensor<?x3xf64>, tensor<?x3xf64>, tensor<?x3xf64>) {
    %v18 = arith.constant 0.0 : f64
    %v17 = tensor.pad %v10 low[2, 0] high[2, 0] {
      ^bb0(%v19: index, %v20: index):
      tensor.yield %v18 : f64
    } : tensor<?x3xf64> to tensor<?x3xf64>
    %v22 = arith.constant 0.0 : f64
    %v21 = tensor.pad %v11 low[2, 0] high[2, 0] {
      ^bb0(%v23: index, %v24: index):
      tensor.yield %v22 : f64
    } : tensor<?x3xf64> to tensor<?x3xf64>
    %v26 = arith.constant 1.0 : f64
    %v25 = tensor.pad %v6 low[2, 0] high[2, 0] {
      ^bb0(%v27: index, %v28: index):
      tensor.yield %v26 : f64
    } : tensor<?x3xf64> to tensor<?x3xf64>
    %v30 = arith.constant 2 : index
    %v31 = arith.addi %N, %v30 : index
    %v29 = tensor.extract_slice %v17[4, 0] [%v31, 3] [1, 1] : tensor<?x3xf64> to tensor<?x3xf64>
    %v33 = arith.constant 2 : index
    %v34 = arith.addi %N, %v33 : index
    %v32 = tensor.extract_slice %v21[3, 0] [%v34, 3] [1, 1] : tensor<?x3xf64> to tensor<?x3xf64>
    %v36 = arith.constant 2 : index
    %v37 = arith.addi %N, %v36 : index
    %v35 = tensor.extract_slice %v25[1, 0] [%v37, 3] [1, 1] : tensor<?x3xf64> to tensor<?x3xf64>
    %v39 = arith.constant 2 : index
    %v40 = arith.addi %N, %v39 : index
    %v38 = tensor.empty(%v40) : tensor<?x3xf64>
    %v41 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]}
        ins(%v29, %v32, %v35 : tensor<?x3xf64>, tensor<?x3xf64>, tensor<?x3xf64>) outs(%v38 : tensor<?x3xf64>) {
      ^bb0(%v42: f64, %v43: f64, %v44: f64, %v45: f64):
      %v46 = arith.constant 0.75 : f64
      %v47 = arith.mulf %v42, %v46 : f64
      %v48 = arith.addf %v47, %v43 : f64
      %v49 = arith.constant -0.25 : f64
      %v50 = arith.mulf %v48, %v49 : f64
      %v51 = arith.addf %v50, %v44 : f64
      linalg.yield %v51 : f64
    } -> (tensor<?x3xf64>)
    %v53 = arith.constant 0.0 : f64
    %v52 = tensor.pad %v6 low[1, 1] high[1, 1] {
      ^bb0(%v54: index, %v55: index):
      tensor.yield %v53 : f64
    } : tensor<?x3xf64> to tensor<?x5xf64>
    %v57 = arith.constant 0.0 : f64
    %v56 = tensor.pad %v12 low[1, 1] high[1, 1] {
      ^bb0(%v58: index, %v59: index):
      tensor.yield %v57 : f64
    } : tensor<?x3xf64> to tensor<?x5xf64>
    %v61 = arith.constant 1.0 : f64
    %v60 = tensor.pad %v11 low[1, 1] high[1, 1] {
      ^bb0(%v62: index, %v63: index):
      tensor.yield %v61 : f64
    } : tensor<?x3xf64> to tensor<?x5xf64>
    %v65 = arith.constant 2 : index
    %v66 = arith.addi %N, %v65 : index
    %v64 = tensor.extract_slice %v52[2, 1] [%v66, 3] [1, 1] : tensor<?x5xf64> to tensor<?x3xf64>
    %v68 = arith.constant 2 : index
    %v69 = arith.addi %N, %v68 : index
    %v67 = tensor.extract_slice %v56[1, 0] [%v69, 3] [1, 1] : tensor<?x5xf64> to tensor<?x3xf64>
    %v71 = arith.constant 2 : index
    %v72 = arith.addi %N, %v71 : index
    %v70 = tensor.extract_slice %v52[0, 0] [%v72, 3] [1, 1] : tensor<?x5xf64> to tensor<?x3xf64>
    %v74 = arith.constant 2 : index
    %v75 = arith.addi %N, %v74 : index
    %v73 = tensor.extract_slice %v52[2, 0] [%v75, 3] [1, 1] : tensor<?x5xf64> to tensor<?x3xf64>
    %v77 = arith.constant 2 : index
    %v78 = arith.addi %N, %v77 : index
    %v76 = tensor.extract_slice %v60[2, 0] [%v78, 3] [1, 1] : tensor<?x5xf64> to tensor<?x3xf64>
    %v80 = arith.constant 2 : index
    %v81 = arith.addi %N, %v80 : index
    %v79 = tensor.empty(%v81) : tensor<?x3xf64>
    %v82 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]}
        ins(%v64, %v67, %v70, %v73, %v76 : tensor<?x3xf64>, tensor<?x3xf64>, tensor<?x3xf64>, tensor<?x3xf64>, tensor<?x3xf64>) outs(%v79 : tensor<?x3xf64>) {
      ^bb0(%v83: f64, %v84: f64, %v85: f64, %v86: f64, %v87: f64, %v88: f64):
      %v89 = arith.constant 2.0 : f64
      %v90 = arith.mulf %v83, %v89 : f64
      %v91 = arith.addf %v90, %v84 : f64
      %v92 = arith.constant 0.5 : f64
      %v93 = arith.mulf %v91, %v92 : f64
      %v94 = arith.addf %v93, %v85 : f64
      %v95 = arith.constant 0.5 : f64
      %v96 = arith.mulf %v94, %v95 : f64
      %v97 = arith.addf %v96, %v86 : f64
      %v98 = arith.constant -0.25 : f64
      %v99 = arith.mulf %v97, %v98 : f64
      %v100 = arith.addf %v99, %v87 : f64
      linalg.yield %v100 : f64
    } -> (tensor<?x3xf64>)
    %v102 = arith.constant 1.0 : f64
    %v101 = tensor.pad %v41 low[1, 1] high[1, 1] {
      ^bb0(%v103: index, %v104: index):
      tensor.yield %v102 : f64
    } : tensor<?x3xf64> to tensor<?x5xf64>
    %v106 = arith.constant 2 : index
    %v107 = arith.addi %N, %v106 : index
    %v105 = tensor.extract_slice %v101[0, 1] [%v107, 3] [1, 1] : tensor<?x5xf64> to tensor<?x3xf64>
    %v109 = arith.constant 2 : index
    %v110 = arith.addi %N, %v109 : index
    %v108 = tensor.extract_slice %v101[1, 0] [%v110, 3] [1, 1] : tensor<?x5xf64> to tensor<?x3xf64>
    %v112 = arith.constant 2 : index
    %v113 = arith.addi %N, %v112 : index
    %v111 = tensor.empty(%v113) : tensor<?x3xf64>
    %v114 = linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0, d1)>], iterator_types = ["parallel", "parallel"]}
        ins(%v105, %v108 : tensor<?x3xf64>, tensor<?x3xf64>) outs(%v111 : tensor<?x3xf64>) {
      ^bb0(%v115: f64, %v116: f64, %v117: f64):
      %v118 = arith.constant 2.0 : f64
      %v119 = arith.mulf %v115, %v118 : f64
      %v120 = arith.addf %v119, %v116 : f64
      linalg.yield %v120 : f64
    } -> (tensor<?x3xf64>)
    scf.yield %v41, %v82, %v114 : tensor<?x3xf64>, tensor<?x3xf64>, tensor<?x3xf64>
  }
  %v122 = arith.constant 2 : index
  %v123 = arith.floordivsi %N, %v122 : index
  %v124 = arith.constant 1 : index
  %v125 = arith.addi %v123, %v124 : index
  %v121 = tensor.extract_slice %v9[0, 0] [%v125, 3] [1, 1] : tensor<?x3xf64> to tensor<?x3xf64>
  %v127 = arith.constant 2 : index
  %v128 = arith.floordivsi %N, %v127 : index
  %v129 = arith.constant 1 : index
  %v130 = arith.addi %v128, %v129 : index
  %v126 = tensor.empty(%v130) : tensor<3x?xf64>
  %v131 = linalg.transpose ins(%v121 : tensor<?x3xf64>) outs(%v126 : tensor<3x?xf64>) permutation = [1, 0]
  return %v7, %v8, %v131 : tensor<?x3xf64>, tensor<?x3xf64>, tensor<3x?xf64>
}
