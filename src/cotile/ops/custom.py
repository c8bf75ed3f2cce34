"""A kernel as a torch custom op, which `torch.compile` keeps in its graph."""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from typing import Any

import numpy as np

from ..diagnostics import CompileError, Diagnostic, LaunchError
from ..ir import STREAM, Param, PtrType, TensorType, Type
from ..ir.types import element_of
from ..runtime import Kernel
from ..runtime.lanes import LaneKernel
from ..runtime.tensors.pytorch import loaded_torch, to_torch
from .arrays import Tensor
from .extents import Extent, Extents

_NAME = re.compile(r"[A-Za-z_]\w*::[A-Za-z_]\w*", re.ASCII)


def _refusal(message: str, hint: str) -> CompileError:
    return CompileError(Diagnostic("bad-option", message, hint=hint))


def _torch_dtype(type: Type, what: str) -> object:
    element = element_of(type)
    dtype = getattr(loaded_torch(), element.numpy_name, None)
    if dtype is None:
        message = f"{what} holds {element}, for which torch has no type"
        raise _refusal(message, "use u8, and reinterpret it in the kernel")
    return dtype


def _schema_type(type: Type) -> str:
    if isinstance(type, TensorType | PtrType):
        return "Tensor"
    element = element_of(type)
    return "float" if element.is_float else "SymInt" if element.is_integer else "bool"


def _identifiers(names: Iterable[str]) -> list[str]:
    """Distinct spellings that torch's schemas and Python's calls both take."""
    spelt: list[str] = []
    for name in names:
        name = re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)
        while keyword.iskeyword(name) or name in spelt or name in ("self", "Tensor"):
            name += "_"
        spelt.append(name)
    return spelt


class _Operator:
    """The schema of the op, and its two implementations."""

    def __init__(self, kernels: Mapping[str | None, Kernel], outputs: Sequence[str]):
        self._kernels = kernels
        self._kernel = kernel = next(iter(kernels.values()))
        params = kernel.definition.params
        pairs = zip(params, kernel.code.written, strict=False)
        self._written = {param.name: param for param, written in pairs if written}
        self._inputs = [p for p in params if p.type != STREAM and p.name not in outputs]
        self._names = [param.name for param in self._inputs]
        if isinstance(kernel, LaneKernel):
            self._names += ["grid", "block"]
        extents = Extents(kernel.definition, outputs)
        self._outputs = {name: self._output(name, extents) for name in outputs}
        self._result = result = kernel.definition.result_type
        if result is not None:
            self._result_dtype = _torch_dtype(result, f"the result of {kernel.name}")
            rank = result.rank if isinstance(result, TensorType) else 0
            self._result_shape = extents.of_result(rank)

    def _output(self, name: str, extents: Extents) -> tuple[list[Extent], object]:
        param, hint = self._written.get(name), "leave it out of `outputs`, and pass it"
        if param is None:
            names = ", ".join(map(repr, self._written)) or "none"
            message = f"{self._kernel.name} writes no tensor called {name!r}"
            raise _refusal(message, f"the tensors that it writes are: {names}")
        shape = (
            extents.of_param(param) if isinstance(param.type, TensorType) else [None]
        )
        if None in shape:
            message = f"the other arguments do not decide the shape of {name!r}"
            raise _refusal(message, hint)
        return list(filter(None, shape)), _torch_dtype(param.type, repr(name))

    def declaration(self) -> tuple[str, list[str]]:
        """The schema, and its names for the arguments that are written."""
        spelt = _identifiers(self._names)
        words: list[str] = []
        mutated: list[str] = []
        for param, name in zip(self._inputs, spelt, strict=False):
            alias = ""
            if param.name in self._written:
                alias = f"(a{len(mutated)}!)"
                mutated.append(name)
            words.append(f"{_schema_type(param.type)}{alias} {name}")
        words += [f"SymInt[]? {name}=None" for name in spelt[len(self._inputs) :]]
        count = len(self._outputs) + (self._result is not None)
        results = "Tensor" if count == 1 else f"({', '.join(['Tensor'] * count)})"
        return f"({', '.join(words)}) -> {results}", mutated

    def _device(self, args: Sequence[Any]) -> Any:
        torch = loaded_torch()
        tensors = (arg for arg in args if isinstance(arg, torch.Tensor))
        return next((tensor.device for tensor in tensors), torch.device("cpu"))

    def _allocate(self, args: Sequence[Any], device: Any) -> dict[str, Tensor]:
        torch, named = loaded_torch(), self._by_name(args)
        return {
            name: torch.empty(
                [torch.sym_max(extent(named), 0) for extent in shape],
                dtype=dtype,
                device=device,
            )
            for name, (shape, dtype) in self._outputs.items()
        }

    def _by_name(self, args: Sequence[Any]) -> dict[str, Any]:
        """Raises `LaunchError` for a tensor whose extents cannot be read."""
        for param, arg in zip(self._inputs, args, strict=False):
            _check_rank(self._kernel, param, arg)
        return {p.name: arg for p, arg in zip(self._inputs, args, strict=False)}

    def run(self, *args: Any) -> Any:
        device = self._device(args)
        kernel = self._kernels.get(device.type) or self._kernels.get(None)
        if kernel is None:
            message = f"{self._kernel.name} is registered for no device like {device}"
            hint = f"add a kernel for {device.type!r}, or move the tensors"
            raise LaunchError(Diagnostic("argument-device", message, hint=hint))
        outputs = self._allocate(args, device) if self._outputs else {}
        named = {p.name: arg for p, arg in zip(self._inputs, args, strict=False)}
        named |= outputs
        launch = zip(("grid", "block"), args[len(self._inputs) :], strict=False)
        params = kernel.definition.params
        result = kernel(*(named.get(param.name) for param in params), **dict(launch))
        results = list(outputs.values())
        if isinstance(result, np.ndarray):
            results.append(to_torch(result))
        elif isinstance(self._result, TensorType):
            results.append(result)
        elif self._result is not None:
            results.append(loaded_torch().tensor(result, dtype=self._result_dtype))
        return _returned(results)

    def trace(self, *args: Any) -> Any:
        """Results of the right shapes and types, for tensors that hold no data."""
        torch, device = loaded_torch(), self._device(args)
        results = list(self._allocate(args, device).values())
        if self._result is not None:
            named = self._by_name(args)
            shape = [
                extent(named) if extent else torch.library.get_ctx().new_dynamic_size()
                for extent in self._result_shape
            ]
            place = device if isinstance(self._result, TensorType) else "cpu"
            results.append(torch.empty(shape, dtype=self._result_dtype, device=place))
        return _returned(results)


def _check_rank(kernel: Kernel, param: Param, arg: Tensor) -> None:
    if isinstance(param.type, TensorType) and arg.ndim != param.type.rank:
        message = f"'{param.name}' has {arg.ndim} axes, but needs {param.type.rank}"
        hint = f"call {kernel.signature}"
        raise LaunchError(Diagnostic("argument-rank", message, param.loc, hint))


def _returned(results: Sequence[Tensor]) -> Any:
    return tuple(results) if len(results) > 1 else results[0] if results else None


def _interface(kernel: Kernel) -> object:
    return kernel.signature, kernel.code.written, kernel.definition.result_type


def register_torch_op(
    name: str, kernel: Kernel | Mapping[str, Kernel], *, outputs: Sequence[str] = ()
) -> Any:
    """Define `torch.ops.<namespace>.<op>` for the `name` "namespace::op".

    `kernel` may map device types, such as "cpu" and "cuda", to kernels of one
    signature. The op allocates and returns the tensors that `outputs` names, and
    writes any other in place. Gives torch's `CustomOpDef`, which is callable.
    """
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise _refusal(f"{name!r} is not an op's name", 'write it as "namespace::op"')
    kernels: dict[str | None, Kernel] = (
        dict(kernel.items()) if isinstance(kernel, Mapping) else {None: kernel}
    )
    if not kernels or not all(isinstance(k, Kernel) for k in kernels.values()):
        hint = "pass a kernel of a module, such as cotile.load(path).matmul"
        raise _refusal(f"cannot register {kernel!r}", hint)
    if len(set(map(_interface, kernels.values()))) > 1:
        listed = " and ".join(k.signature for k in kernels.values())
        hint = "give them the same parameters, outputs and result"
        raise _refusal(f"the kernels of one op differ: {listed}", hint)
    try:
        torch = import_module("torch")
    except ImportError:
        raise _refusal("torch is not installed", "pip install torch") from None
    operator = _Operator(kernels, [outputs] if isinstance(outputs, str) else outputs)
    schema, mutated = operator.declaration()
    op = torch.library.custom_op(
        name, operator.run, mutates_args=mutated, schema=schema
    )
    op.register_fake(operator.trace)
    return op
