"""Compiles the C files of this folder into libraries for LD_PRELOAD."""

from pathlib import Path

from program_run import run


def library(name, folder):
    made = folder / f"{name}.so"
    run("cc", "-shared", "-fPIC", "-O1", "-o", made, Path(__file__).with_name(f"{name}.c"), "-ldl")
    return made
