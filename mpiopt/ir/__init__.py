"""The IR and what reads, prints and drives it: dialects, parser, diagnostics and pass manager."""
