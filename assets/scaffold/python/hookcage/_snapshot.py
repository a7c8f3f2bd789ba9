"""Seeds again the generators that the hook's modules made at build time.

Each call starts from a snapshot that the build took, and the toolchain renews only `random`'s own generator.
"""

import random
from importlib import import_module
from types import ModuleType
from typing import Any

_unseeded: dict[int, random.Random] = {}


def import_tracking_generators(name: str) -> ModuleType:
    """Imports a module, and notes each `random.Random` that it gave no seed."""
    original = random.Random.seed

    def seed(self: random.Random, a: Any = None, version: int = 2) -> None:
        original(self, a, version)
        if a is None:
            _unseeded[id(self)] = self
        else:
            _unseeded.pop(id(self), None)

    random.Random.seed = seed  # type: ignore[method-assign]
    try:
        return import_module(name)
    finally:
        random.Random.seed = original  # type: ignore[method-assign]


def begin_call() -> None:
    for generator in list(_unseeded.values()):
        generator.seed()
