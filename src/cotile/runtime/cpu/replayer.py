"""The low IR of `scripts.py`'s function: it finds a call's script, and follows it."""

from __future__ import annotations

import sys

from ...backends.cpu.abi import ARG, CALL
from ...backends.cpu.native import libc
from ...backends.cpu.native.function import (
    Function,
    break_if,
    build_natives,
    is_set,
    is_zero,
    native,
    return_if,
)
from ...backends.cpu.structs import Array, Struct
from ...ir import I1, I32, I64, PTR, IRBuilder, KernelDef, Value
from ...ir.types import MAX_RANK
from . import cpython as py
from .bridge import (
    decline_if,
    emit_array,
    emit_new_address,
    emit_torch,
    has_type,
    is_torch,
    return_object,
)
from .plans import LAUNCH, MAX_BUFFERS, MAX_PARAMS, OPERAND, PLAN, SCRIPT, TORCH

_MAX_WORDS = 512
# The most words that one value adds, besides those of its items.
_VALUE_WORDS = 4 + 2 * MAX_RANK

_STATE = Struct(
    plan=PTR,
    length=I64,
    words=Array(I64, _MAX_WORDS),  # The signature.
    buffers=I64,
    addresses=Array(PTR, MAX_BUFFERS),  # Of the arguments, and then the allocations.
)

_sign_again = Function("sign", (PTR, PTR), I1)


def _append(b: IRBuilder, state: Value, word: Value) -> None:
    length = _STATE.load(b, state, "length")
    _STATE.store(b, state, "words", b.bitcast(word, I64), length)
    _STATE.store(b, state, "length", length + 1)


@native(PTR, PTR, result=I1)
def sign_tensor(b: IRBuilder, state: Value, value: Value) -> None:
    """Note a tensor's layout and address, and which earlier one starts there too."""
    plan, arg = _STATE.load(b, state, "plan"), b.stack(ARG.size)
    is_array, other = b.scf_if_else(has_type(b, value, PLAN, plan, "array_type"))
    with is_array:
        _append(b, state, emit_array(b, value, arg))
    with other:
        decline_if(b, ~is_torch(b, plan, value))
        _append(b, state, b.index(emit_torch(b, plan, value, arg, b.stack(4))))
        torch = PLAN.load(b, plan, "torch")
        tracked = py.get_attribute(b, value, TORCH.load(b, torch, "requires_grad"))
        py.drop.run(b, tracked)
        false = PLAN.load(b, plan, "false")
        with b.scf_if(b.cmp_ne(tracked, false)):
            py.clear_error.run(b)
            enabled = py.call_bare(b, TORCH.load(b, torch, "is_grad_enabled"))
            py.drop.run(b, enabled)
            decline_if(b, b.cmp_ne(enabled, false))
    rank = b.index(ARG.load(b, arg, "rank"))
    _append(b, state, rank)
    with b.scf_for(0, rank) as axis:
        _append(b, state, ARG.load(b, arg, "extents", axis))
        _append(b, state, ARG.load(b, arg, "strides", axis))
    count = _STATE.load(b, state, "buffers")
    decline_if(b, count >= MAX_BUFFERS)
    data, twin = ARG.load(b, arg, "data"), b.var(count)
    with b.scf_for(0, count) as earlier:
        is_same = b.cmp_eq(_STATE.load(b, state, "addresses", earlier), data)
        b.set(twin, b.select(is_same, earlier, b.get(twin)))
    _append(b, state, b.get(twin))
    _STATE.store(b, state, "addresses", data, count)
    _STATE.store(b, state, "buffers", count + 1)
    b.ret(b.const(True, I1))


@native(PTR, PTR, result=I1)
def sign(b: IRBuilder, state: Value, value: Value) -> None:
    """Add a value to the signature: its type, and then what tells it from its like."""
    plan, yes = _STATE.load(b, state, "plan"), b.const(True, I1)
    decline_if(b, _STATE.load(b, state, "length") > _MAX_WORDS - _VALUE_WORDS)
    _append(b, state, py.type_of(b, value))

    def is_a(name: str) -> Value:
        return has_type(b, value, PLAN, plan, f"{name}_type")

    is_none = b.cmp_eq(value, PLAN.load(b, plan, "none"))
    with b.scf_if(is_none | is_a("bool") | is_a("str")):
        _append(b, state, value)
        b.ret(yes)
    with b.scf_if(is_a("float")):
        _append(b, state, py.as_double(b, value))
        b.ret(yes)
    with b.scf_if(is_a("int")):
        overflow = b.stack(4)
        _append(b, state, py.as_integer(b, value, overflow))
        b.ret(is_zero(b, b.ptr_load(overflow, I32)))
    with b.scf_if(is_a("tuple")):
        count = py.tuple_size(b, value)
        _append(b, state, count)
        with b.scf_for(0, count) as position:
            decline_if(b, ~_sign_again(b, state, py.tuple_item(b, value, position)))
        b.ret(yes)
    b.ret(sign_tensor(b, state, value))


@native(PTR, PTR, result=I1, inline=True)
def sign_keywords(b: IRBuilder, state: Value, keywords: Value) -> None:
    position, name, value = b.stack(8), b.stack(8), b.stack(8)
    b.ptr_store(position, b.index(0))
    with b.loop():
        break_if(b, is_zero(b, py.next_item(b, keywords, position, name, value)))
        for place in name, value:
            decline_if(b, ~sign(b, state, b.ptr_load(place, PTR)))
    b.ret(b.const(True, I1))


@native(PTR, PTR, PTR, result=I1, inline=True)
def allocate(b: IRBuilder, state: Value, allocators: Value, made: Value) -> None:
    """Fill the tuple `made`."""
    with b.scf_for(0, py.tuple_size(b, allocators)) as position:
        tensor = py.call_bare(b, py.tuple_item(b, allocators, position))
        decline_if(b, is_zero(b, tensor))
        py.set_tuple_item.run(b, made, position, tensor)
        count = _STATE.load(b, state, "buffers")
        address = emit_new_address(b, _STATE.load(b, state, "plan"), tensor)
        _STATE.store(b, state, "addresses", address, count)
        _STATE.store(b, state, "buffers", count + 1)
    b.ret(b.const(True, I1))


@native(PTR, PTR, result=I1, inline=True)
def launch_all(b: IRBuilder, state: Value, script: Value) -> None:
    call, args = b.stack(CALL.size), b.stack(MAX_PARAMS * ARG.size)
    cursor = b.var(b.ptr_add(script, SCRIPT.size))
    with b.scf_for(0, SCRIPT.load(b, script, "launches")):
        launch = b.get(cursor)
        count, first = LAUNCH.load(b, launch, "params"), b.ptr_add(launch, LAUNCH.size)
        with b.scf_for(0, count) as position:
            operand, arg = OPERAND.at(b, first, position), ARG.at(b, args, position)
            libc.memcpy.run(b, arg, OPERAND.address(b, operand, "arg"), ARG.size)
            buffer = OPERAND.load(b, operand, "buffer")
            with b.scf_if(buffer >= 0):
                start = _STATE.load(b, state, "addresses", buffer)
                data = b.ptr_add(start, OPERAND.load(b, operand, "offset"))
                ARG.store(b, arg, "data", data)
        status = b.invoke(LAUNCH.load(b, launch, "entry"), [call, args], I32)
        decline_if(b, is_set(b, status))
        b.set(cursor, OPERAND.at(b, first, count))
    b.ret(b.const(True, I1))


@native(PTR, PTR, result=PTR, inline=True)
def follow(b: IRBuilder, state: Value, script: Value) -> None:
    """The first allocation, or null with any error cleared."""
    steps, allocators = (py.tuple_item(b, script, position) for position in (0, 1))
    made, result = py.new_tuple(b, py.tuple_size(b, allocators)), b.var(b.const(0, PTR))
    with b.scf_if(is_set(b, made)), b.scf_if(allocate(b, state, allocators, made)):
        content = py.bytes_content(b, steps)
        thread = py.release_gil(b)
        done = launch_all(b, state, content)
        py.take_gil.run(b, thread)
        with b.scf_if(done):
            b.set(result, py.tuple_item(b, made, 0))
            py.keep.run(b, b.get(result))
    py.clear_error.run(b)
    py.drop.run(b, made)
    b.ret(b.get(result))


@native(PTR, PTR, I64, result=PTR)
def cotile_replay(b: IRBuilder, owner: Value, given: Value, count: Value) -> None:
    """`owner` is a plan, as bytes. `given` are the scripts, the args and the kwargs."""
    plan, state = py.bytes_content(b, owner), b.stack(_STATE.size)
    scripts, args, keywords = (b.ptr_load(b.ptr_add(given, n), PTR) for n in (0, 8, 16))
    _STATE.store(b, state, "plan", plan)
    _STATE.store(b, state, "length", 0)
    _STATE.store(b, state, "buffers", 0)
    with b.scf_if(~sign(b, state, args)):
        return_object(b, plan, "none")
    with b.scf_if(~sign_keywords(b, state, keywords)):
        return_object(b, plan, "none")
    words, length = _STATE.address(b, state, "words"), _STATE.load(b, state, "length")
    signature = py.new_bytes(b, words, length * 8)
    return_if(b, is_zero(b, signature), signature)
    script = py.find_item(b, scripts, signature)
    return_if(b, is_zero(b, script), signature)
    return_if(b, ~has_type(b, script, PLAN, plan, "tuple_type"), signature)
    # Another thread may drop the script from the table while this one follows it.
    py.keep.run(b, script)
    py.drop.run(b, signature)
    result = follow(b, state, script)
    py.drop.run(b, script)
    return_if(b, is_set(b, result), result)
    return_object(b, plan, "none")


def build_replayer() -> list[KernelDef]:
    return build_natives(sys.modules[__name__])
