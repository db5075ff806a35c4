"""Finds the compilers that the extras `compiler` and `cuda` install, without importing them."""

import os
from importlib.util import find_spec

from . import _core


def _files_of(package: str, *names: str) -> list[str]:
    spec = find_spec(package)
    folders = spec.submodule_search_locations or () if spec else ()
    paths = [os.path.join(folder, name) for name in names for folder in folders]
    return [os.path.abspath(path) for path in paths if os.path.exists(path)]


def register() -> None:
    nvrtcs = _files_of("nvidia", "cu13/lib/libnvrtc.so.13", "cuda_nvrtc/lib/libnvrtc.so.12")
    _core.set_bundled_tools(_files_of("ziglang", "zig"), nvrtcs)
