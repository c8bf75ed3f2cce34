"""Whether every pointer of a function is known to stay in one address space.

In low IR a `global` pointer may point anywhere. Here each space has instructions of its
own, and the `flat` ones that reach all are slower: they wait on two counters.
"""

from __future__ import annotations

from collections.abc import Sequence

from ....ir import Op, PtrType, Value

# Their first operand is an address that they only access.
_ACCESSES = ("ptr_load", "ptr_store", "ptr_atomic", "gather", "scatter", "prefetch")


def _passes_pointer_to_cpp(op: Op) -> bool:
    """Such a function takes flat pointers."""
    is_cpp = op.name == "invoke" and not op.text("name").startswith("llvm.")
    return is_cpp and any(isinstance(v.type, PtrType) for v in op.operands)


def mixes_spaces(ops: Sequence[Op]) -> bool:
    """Whether a pointer gets out of sight while its type names another space."""
    actual: dict[Value, str] = {}
    for op in ops:
        if op.name == "stack":
            actual[op.value] = "local"
        elif op.name == "ptr_add":
            if (base := op.arg("ptr")) in actual:
                actual[op.value] = actual[base]
        elif op.name == "bitcast" and isinstance(given := op.arg("a").type, PtrType):
            space, type = actual.get(op.arg("a"), given.space), op.value.type
            if not isinstance(type, PtrType):
                if space == "local" or op.arg("a") in actual:
                    return True
            elif type.space != space:
                if type.space == "shared":
                    return True
                actual[op.value] = space
        elif _passes_pointer_to_cpp(op) or (
            actual and any(v in actual for v in op.operands[op.name in _ACCESSES :])
        ):
            return True
    return False
