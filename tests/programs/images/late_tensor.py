"""Loads dpnp's kernels after the devices have been listed, and sums with them.

It leaves out dpnp's own `__init__`, as that needs the libsycl of oneMKL's release.
"""

import _ctypes
import ctypes
import importlib
import importlib.util
import sys
from pathlib import Path

import dpctl

device = dpctl.SyclDevice()
spec = importlib.util.find_spec("dpnp")
assert spec and spec.origin
sys.modules["dpnp"] = importlib.util.module_from_spec(spec)

# The aliases of a library that has gone must not be used for its next copy.
[library] = Path(spec.origin).parent.glob("tensor/_tensor_reductions_impl.*")
_ctypes.dlclose(ctypes.CDLL(str(library))._handle)
assert library.name not in Path("/proc/self/maps").read_text()

tensor = importlib.import_module("dpnp.tensor")
print(device.backend.name, int(tensor.sum(tensor.arange(5))))
