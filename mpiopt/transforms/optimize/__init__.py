"""Stage 5: fusion, tiling and the order of work."""

PASSES = (
    "fuse-producers",
    "fuse-siblings",
    "merge-fetches",
    "merge-halos",
    "merge-reductions",
    "hoist-reciprocals",
    "route-lookups",
    "block-softmax",
    "block-rows",
    "tile-time",
    "order-axes",
    "order-ops",
)
