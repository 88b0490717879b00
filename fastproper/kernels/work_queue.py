"""Threads that share passes over blocks without leaving compiled code.

A pass can take less time than handing the GIL to each thread, so they share a queue of atomic counters instead. Any
thread may claim any block, and none waits for one that holds no block, so a late or descheduled thread delays little.
"""

import os
import threading
import time
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from ..runtime.jit import callee, intrinsic, plain_kernel

# Blocks that were ever claimed, offered and finished, and whether the work is over. Each has its own cache line.
_CLAIMED, _OFFERED, _FINISHED, _OVER = 0, 8, 16, 24
# Looks at the queue before another thread is offered this core.
_PATIENCE = 200
_lock = threading.Lock()


def new_queue() -> np.ndarray:
    """With nothing on offer."""
    return np.zeros(_OVER + 1, np.int64)


def _counter(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, arguments[0]).data, [arguments[1]])


@intrinsic(lambda queue, counter: queue[counter])
def _read(typing: Any, queue: Any, counter: Any) -> Any:
    def generate(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load_atomic(_counter(context, builder, *call), "acquire", 8)

    return types.int64(queue, types.intp), generate


def _locked_swap(queue: np.ndarray, counter: int, old: int, new: int) -> bool:
    with _lock:
        if is_unchanged := queue[counter] == old:
            queue[counter] = new
    return is_unchanged


@intrinsic(_locked_swap)
def _swap(typing: Any, queue: Any, counter: Any, old: Any, new: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _counter(context, builder, signature, arguments)
        return builder.extract_value(builder.cmpxchg(pointer, *arguments[2:], "seq_cst", "seq_cst"), 1)

    return types.boolean(queue, types.intp, types.int64, types.int64), generate


@intrinsic(lambda: time.sleep(1e-3))
def _give_way(typing: Any) -> Any:
    def generate(context: Any, builder: Any, *_: Any) -> None:
        name = "SwitchToThread" if os.name == "nt" else "sched_yield"
        builder.call(cgutils.get_or_insert_function(builder.module, ir.FunctionType(ir.IntType(32), []), name), [])

    return types.none(), generate


@callee
def _raise(queue: np.ndarray, counter: int, step: int) -> int:
    while True:
        old = _read(queue, counter)
        if _swap(queue, counter, old, old + step):
            return old + step


@callee
def offer(queue: np.ndarray, n_blocks: int) -> None:
    """Open a pass. What this thread has written, the others now see."""
    _raise(queue, np.int64(_OFFERED), n_blocks)


@callee
def claim(queue: np.ndarray, n_blocks: int) -> int:
    """Wait for a block to work on. Returns -1 once the work is over."""
    looks = 0
    while not _read(queue, _OVER):
        ticket = _read(queue, _CLAIMED)
        if ticket < _read(queue, _OFFERED) and _swap(queue, _CLAIMED, ticket, ticket + 1):
            return ticket % n_blocks
        looks += 1
        if looks % _PATIENCE == 0:
            _give_way()
    return -1


@callee
def finish(queue: np.ndarray, n_blocks: int) -> bool:
    """Hand in a block. Returns whether it was the last of its pass; this thread then sees every block's result."""
    return _raise(queue, np.int64(_FINISHED), np.int64(1)) % n_blocks == 0


@plain_kernel
def close(queue: np.ndarray) -> None:
    """End the work."""
    _swap(queue, _OVER, 0, 1)
