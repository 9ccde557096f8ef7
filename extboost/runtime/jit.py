"""The one place that says how kernels are compiled.

Numba's cache notices edits only to a kernel's own file, so a kernel's helpers and constants live beside it.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, cast

import numba
from numba.core import cgutils

Loader = Callable[[Any, Any], Any]
# Kernels never allocate, so they can do without reference counts, which are slow to compile and to run.
_SHARED: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INTERNAL: dict[str, Any] = {**_SHARED, "no_cpython_wrapper": True}


def _load(read_cache: Loader, numbas_way: Loader, signature: Any, context: Any) -> Any:
    """Load a cached kernel without first importing all that numba could compile, which takes 0.15 s or more."""
    with suppress(Exception):  # numba's own way then meets the fault, if it is one
        from numba.core.runtime import rtsys

        rtsys.initialize(context)  # the symbols that machine code may refer to
        if (loaded := read_cache(signature, context)) is not None:
            return loaded
    return numbas_way(signature, context)


def kernel[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    """Compile on first call, without the GIL, and cache the machine code if there is anywhere to write it."""
    compiled: Any = numba.njit(function, nogil=True, **_SHARED, **options)
    with suppress(RuntimeError):  # neither the package nor the user's cache folder is writable
        compiled.enable_caching()
    with suppress(AttributeError):  # these are numba's internals; without them, the first call is only slower
        compiled._cache.load_overload = partial(_load, compiled._cache._load_overload, compiled._cache.load_overload)
    return cast(Function, compiled)


def summing_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel whose float sums may be regrouped into vector lanes; the grouping is fixed for a machine type."""
    return kernel(function, fastmath={"reassoc"})


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """A piece of a kernel, inlined into it. It cannot be called from Python, which makes it quicker to compile."""
    return cast(Function, numba.njit(function, forceinline=True, **_INTERNAL))


def loop[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel's inner loop that needs every register, and so is kept apart from its caller."""
    return cast(Function, numba.njit(function, **_INTERNAL))


def check_span(context: Any, builder: Any, kind: Any, array: Any, first: Any, items: int) -> None:
    """Extend NUMBA_BOUNDSCHECK to an intrinsic that touches `items` from `first` on. Otherwise it adds nothing."""
    if context.enable_boundscheck:
        length = context.make_array(kind)(context, builder, array).nitems
        for index in (first, builder.add(first, first.type(items - 1))):
            cgutils.do_boundscheck(context, builder, index, length)
