"""Facts about the IR. Nothing here rewrites it."""
