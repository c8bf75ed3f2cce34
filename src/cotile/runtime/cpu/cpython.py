"""CPython's C interface, for low IR."""

from __future__ import annotations

from ...backends.cpu.native.function import Function
from ...ir import F64, I32, I64, PTR, IRBuilder, Value

HEADER_BYTES = object.__basicsize__
EQUAL = 2

as_double = Function("PyFloat_AsDouble", (PTR,), F64)
as_integer = Function("PyLong_AsLongLongAndOverflow", (PTR, PTR), I64)
bytes_content = Function("PyBytes_AsString", (PTR,), PTR)
call_bare = Function("PyObject_CallNoArgs", (PTR,), PTR)
clear_error = Function("PyErr_Clear")
compare = Function("PyObject_RichCompareBool", (PTR, PTR, I32), I32)
drop = Function("Py_DecRef", (PTR,))
find_item = Function("PyDict_GetItem", (PTR, PTR), PTR)
get_attribute = Function("PyObject_GetAttr", (PTR, PTR), PTR)
keep = Function("Py_IncRef", (PTR,))
new_bytes = Function("PyBytes_FromStringAndSize", (PTR, I64), PTR)
new_tuple = Function("PyTuple_New", (I64,), PTR)
next_item = Function("PyDict_Next", (PTR, PTR, PTR, PTR), I32)
release_gil = Function("PyEval_SaveThread", (), PTR)
set_tuple_item = Function("PyTuple_SetItem", (PTR, I64, PTR), I32)
take_gil = Function("PyEval_RestoreThread", (PTR,))
tuple_item = Function("PyTuple_GetItem", (PTR, I64), PTR)
tuple_size = Function("PyTuple_Size", (PTR,), I64)


def type_of(b: IRBuilder, value: Value) -> Value:
    """An object's header ends with its type."""
    return b.ptr_load(b.ptr_add(value, HEADER_BYTES - 8), PTR)


def call_with(b: IRBuilder, function: Value, argument: Value) -> Value:
    arguments = [function, argument, b.const(0, PTR)]
    return b.invoke("PyObject_CallFunctionObjArgs", arguments, PTR, fixed=1)
