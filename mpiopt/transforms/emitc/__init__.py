"""Stage 9: conversion to the emitc dialect."""

PASSES: tuple[str, ...] = (
    "convert-to-emitc",
    "convert-arith-to-emitc",
    "convert-func-to-emitc",
    "convert-math-to-emitc",
    "convert-memref-to-emitc",
    "convert-mpi-to-emitc",
    "convert-scf-to-emitc",
    "form-expressions",
    "wrap-emitc-func-in-class",
)
