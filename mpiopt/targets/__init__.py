"""What leaves the compiler: C and C++ text, the contract, and the fixed C helpers."""
