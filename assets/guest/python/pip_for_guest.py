"""Runs pip so that it chooses packages for the hook's interpreter. This runs in the build's jail.

`--python-version` alone is not enough: pip would still judge environment markers by the host, and would
refuse every package that has no wheel. The first argument is the guest's version, and the rest are pip's.
"""

from __future__ import annotations

import runpy
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Any

# The host reads this status as "try another installer".
NO_PIP = 86


def main() -> None:
    if find_spec("pip") is None:
        sys.exit(NO_PIP)
    version = sys.argv.pop(1)
    short_version = version.rpartition(".")[0]
    environment = {
        "implementation_name": "cpython",
        "implementation_version": version,
        "os_name": "posix",
        "platform_machine": "wasm32",
        "platform_python_implementation": "CPython",
        "platform_release": "0.0.0",
        "platform_system": "wasi",
        "platform_version": "0.0.0",
        "python_full_version": version,
        "python_version": short_version,
        "sys_platform": "wasi",
    }
    markers: Any = import_module("pip._vendor.packaging.markers")
    markers.default_environment = environment.copy

    tags: Any = import_module("pip._internal.utils.compatibility_tags")
    guest_tags, host_tags = tags.get_supported(version=short_version.replace(".", "")), tags.get_supported()
    # A pure wheel is best. Any other holds the same Python files, and saves building the package.
    wheels = [tag for tag in guest_tags if tag.platform == "any"] + guest_tags + host_tags
    tags.get_supported = lambda *_, **__: list(dict.fromkeys(wheels))

    options: Any = import_module("pip._internal.cli.cmdoptions")
    options.check_dist_restriction = lambda *_, **__: None

    # Older versions of pip check a package's `Requires-Python` against the host even so.
    python: Any = import_module("pip._internal.resolution.resolvelib.candidates").RequiresPythonCandidate
    initialize, numbers = python.__init__, tuple(map(int, version.split(".")))
    python.__init__ = lambda self, *_, **__: initialize(self, numbers)

    sys.argv.append(f"--python-version={version}")
    runpy.run_module("pip", run_name="__main__")


if __name__ == "__main__":
    main()
