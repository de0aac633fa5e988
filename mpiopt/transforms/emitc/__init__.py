"""Stage 9: conversion to the emitc dialect."""

PASSES: tuple[str, ...] = ()
