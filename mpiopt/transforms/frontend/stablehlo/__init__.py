"""From the StableHLO and Shardy that JAX exports to the core. `export.import_export` is the way in."""
