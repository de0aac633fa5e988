"""Building, launching, calling and checking a kernel."""
