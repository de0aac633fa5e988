"""What the conversions to EmitC share: the driver, and how scalars, memrefs and carried values look in C."""
