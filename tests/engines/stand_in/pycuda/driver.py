"""A stand-in for pycuda.driver that is stricter than a GPU.

Work on a stream happens only when somebody waits for it, so a missing wait gives wrong numbers every
time. Breaking a rule raises, and is listed in `_gpu.violations` in case the exception is swallowed.
"""

import atexit
import enum
import itertools
import os
import threading
from collections import deque
from types import SimpleNamespace

import numpy as np


class Error(Exception):
    pass


class event_flags(enum.IntFlag):
    BLOCKING_SYNC = 1
    DISABLE_TIMING = 2


_gpu = SimpleNamespace(
    name="Orin",
    usable=True,
    allocations_left=np.inf,
    contexts={},  # By the thread that pushed them.
    memory={},  # Device memory by address.
    streams={},
    allocation_count=0,
    overlapped_uploads=0,
    violations=[],
)
_handles = itertools.count(1 << 20, 1 << 20)


def _require(condition, rule):
    if not condition:
        _gpu.violations.append(rule)
        raise AssertionError(rule)


def _current():
    context = _gpu.contexts.get(threading.get_ident())
    _require(context, "a CUDA call from a thread with no context")
    return context


class _Owned:
    """Belongs to the context it was made in, and must be released before that is popped."""

    def __init__(self):
        self._context = _current()
        self._context._alive.add(id(self))

    def _use(self):
        _require(_current() is self._context, "an object used outside its own context")
        _require(id(self) in self._context._alive, "an object used after it was freed")

    def _release(self):
        self._use()
        self._context._alive.remove(id(self))

    def __del__(self):
        if hasattr(self, "_context") and id(self) in self._context._alive:
            self._release()


def init():
    if not _gpu.usable:
        raise Error("cuInit failed: no CUDA-capable device is detected")


class Device:
    def __init__(self, ordinal):
        pass

    def name(self):
        return _gpu.name

    def compute_capability(self):
        return (8, 7)

    def retain_primary_context(self):
        return Context()


class Context:
    def __init__(self):
        self._alive = set()

    def push(self):
        _gpu.contexts[threading.get_ident()] = self

    @staticmethod
    def pop():
        context = _current()
        del _gpu.contexts[threading.get_ident()]
        _require(not context._alive, "the context was popped before its objects were freed")


class Stream(_Owned):
    def __init__(self):
        super().__init__()
        self.handle = next(_handles)
        self._work = deque()
        _gpu.streams[self.handle] = (self._context, self._work)

    def synchronize(self):
        self._use()
        _work_until(self._work, None)


class Event(_Owned):
    def __init__(self, flags=0):
        super().__init__()
        self._work = deque()

    def record(self, stream):
        self._use()
        self._mark, self._work = (lambda: None), stream._work
        self._work.append(self._mark)

    def synchronize(self):
        self._use()
        if self._work and self._mark in self._work:
            _work_until(self._work, self._mark)


def _work_until(work, mark):
    while work:
        step = work.popleft()
        step()
        if step is mark:
            return


def _queued(context):
    return [step for owner, work in list(_gpu.streams.values()) if owner is context for step in work]


class _Allocation(_Owned):
    def __init__(self):
        if _gpu.allocations_left <= 0:
            raise Error("cuMemAlloc failed: out of memory")
        _gpu.allocations_left -= 1
        _gpu.allocation_count += 1
        _Owned.__init__(self)

    def free(self):
        _require(not _queued(self._context), "memory was freed while work was queued")
        self._release()


class DeviceAllocation(_Allocation):
    def __init__(self, size):
        _require(size > 0, "an empty allocation")
        super().__init__()
        self._address = next(_handles)
        _gpu.memory[self._address] = np.full(size, 0xFF, np.uint8)

    def __int__(self):
        return self._address

    def free(self):
        super().free()
        del _gpu.memory[self._address]


class PagelockedHostAllocation(_Allocation, bytearray):
    def __init__(self, size):
        bytearray.__init__(self, b"\xff" * size)
        _Allocation.__init__(self)


def mem_alloc(size):
    return DeviceAllocation(size)


def pagelocked_empty(shape, dtype):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.ndarray(shape, dtype, PagelockedHostAllocation(size))


def _copy_ends(host, address, stream):
    stream._use()
    owner = host
    while isinstance(owner, np.ndarray):
        owner = owner.base
    _require(isinstance(owner, PagelockedHostAllocation), "an asynchronous copy of memory that is not pinned")
    owner._use()
    _require(host.flags.c_contiguous and host.nbytes <= len(_gpu.memory[address]), "a copy out of bounds")
    return host.reshape(-1).view(np.uint8), _gpu.memory[address][: host.nbytes]


def memcpy_htod_async(dest, src, stream):
    host, device = _copy_ends(src, dest, stream)
    computing = [step for step in _queued(stream._context) if step.__name__ == "compute"]
    _gpu.overlapped_uploads += any(step not in stream._work for step in computing)
    stream._work.append(lambda: np.copyto(device, host))


def memcpy_dtoh_async(dest, src, stream):
    host, device = _copy_ends(dest, src, stream)
    stream._work.append(lambda: np.copyto(host, device))


@atexit.register
def _abort_if_a_context_is_left():
    if _gpu.contexts or _gpu.violations:
        os.write(2, f"context stack not empty, or rules broken: {_gpu.violations}\n".encode())
        os._exit(134)
