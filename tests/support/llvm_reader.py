"""Reads as much of LLVM's text as Triton writes for small AMD kernels, into low IR.

Every value lives in a cell, and the blocks are the arms of one loop, in text order.
"""

import re
import struct

from cotile.ir import (
    BF16,
    F16,
    F32,
    I1,
    I8,
    I16,
    I32,
    I64,
    U8,
    Const,
    IRBuilder,
    PtrType,
    Region,
    VectorType,
)
from cotile.ir.types import integer_type, with_element

_SCALARS = {"i1": I1, "i8": I8, "i16": I16, "i32": I32, "i64": I64}
_SCALARS |= {"half": F16, "bfloat": BF16, "float": F32}
_POINTERS = {"1": PtrType(U8), "3": PtrType(U8, "shared"), "8": VectorType(I32, 4)}
_TYPE = r"<\d+ x \w+>|ptr addrspace\(\d\)|\w+"
_NOISE = re.compile(
    r", !.*|, align \d+|\b(tail|nuw|nsw|nneg|disjoint|exact|samesign|inbounds|nusw|"
    r"nonnull|readonly|writeonly|noundef|contract|range\(.*?\)) "
)
_SUFFIX = re.compile(r"(\.(v\d+[a-z]+\d+|[pif]\d+))+$")
_BINARY = {name: name for name in ("add", "sub", "mul", "and", "or", "xor", "shl")}
_BINARY |= {"ashr": "shr", "fadd": "add", "fsub": "sub", "fmul": "mul"}
_BINARY |= {"eq": "eq", "ne": "ne"} | {f"s{n}": n for n in ("lt", "le", "gt", "ge")}
_UNSIGNED = {"lshr": "shr"} | {f"u{n}": n for n in ("lt", "le", "gt", "ge")}
# On CDNA: `s_waitcnt` for vmcnt(0), and for lgkmcnt(0).
_NO_LOADS, _NO_LDS = 0x0F70, 0xC07F


def _type(text):
    if match := re.fullmatch(r"\[(\d+) x i8\]", text):
        return integer_type(8 * int(match[1]))
    if match := re.fullmatch(r"<(\d+) x (\w+)>", text):
        return VectorType(_SCALARS[match[2]], int(match[1]))
    return _POINTERS[text[-2]] if text.startswith("ptr") else _SCALARS[text]


def _split(text):
    return [
        part.strip()
        for part in re.findall(r"(?:<[^>]*>|\((?:\([^)]*\)|[^()])*\)|[^,])+", text)
    ]


def _number(text, type):
    if text in ("poison", "undef", "zeroinitializer", "false", "true"):
        text = str(int(text == "true"))
    if not type.is_float:
        return bool(int(text)) if type is I1 else int(text)
    if text.startswith("0x"):
        return struct.unpack(">d", bytes.fromhex(text[2:]))[0]
    return float(text)


class Reader:
    def __init__(self, text, gpu):
        self.b = b = IRBuilder("k", capture_loc=False)
        self.gpu, self.cells, self.prologue = gpu, {}, Region()
        head, body = re.search(r"define (.*)\n((?s:.*?))\n}", text).groups()
        for type, name in re.findall(rf"[(,] ?({_TYPE}) [^%]*(%\d+)", head):
            self.assign(name, b.param(name[1:], _type(type)))
        self.blocks = {f"%{len(b.kernel.params)}": []}
        for line in filter(None, body.splitlines()):
            if line.startswith(" "):
                next(reversed(self.blocks.values())).append(
                    _NOISE.sub("", line.strip())
                )
            else:
                self.blocks[f"%{line.partition(':')[0]}"] = []

    def read(self):
        b = self.b
        self.next = b.var(b.const_i32(0))
        with b.loop():
            for number, (label, lines) in enumerate(self.blocks.items()):
                self.label = label
                with b.scf_if(b.cmp_eq(b.get(self.next), number)):
                    for line in lines:
                        name, word, rest = re.match(
                            r"(?:(\S+) = )?(\w+) (.*)", line
                        ).groups()
                        if (value := self.instruction(word, rest)) is not None and name:
                            self.assign(name, value)
        b.kernel.body.ops[:0] = self.prologue.ops
        return b.kernel

    def assign(self, name, value):
        if name not in self.cells:
            with self.b.inside(self.prologue):
                self.cells[name] = self.b.var(value.type)
        self.b.set(self.cells[name], value)

    def value(self, text, type):
        if text.startswith("%"):
            return self.b.get(self.cells[text])
        if text == "@global_smem":
            return self.b.compute("shared_base")
        if text.startswith("getelementptr"):
            return self.instruction("getelementptr", text.partition("(")[2][:-1])
        if not isinstance(type, VectorType):
            return Const(type, _number(text, type), self.b)
        words = [
            part.split()[-1]
            for part in _split(text.removeprefix("splat (").strip("<>)"))
        ]
        numbers = [_number(word, type.elem) for word in words]
        return Const(type, tuple(numbers * (type.count // len(numbers))), self.b)

    def typed(self, text):
        type, rest = re.fullmatch(f"({_TYPE}) (.*)", text).groups()
        return self.value(rest, _type(type))

    def unsigned(self, value):
        elem = integer_type(value.elem.bits, signed=False)
        return self.b.bitcast(value, with_element(value.type, elem))

    def instruction(self, word, rest):
        b = self.b
        if word == "icmp":
            word, rest = rest.split(" ", 1)
        if word in _BINARY or word in _UNSIGNED:
            left = self.typed(_split(rest)[0])
            pair = left, self.value(_split(rest)[1], left.type)
            if word in _BINARY:
                return b.compute(_BINARY[word], *pair)
            result = b.compute(_UNSIGNED[word], *map(self.unsigned, pair))
            return b.bitcast(result, left.type) if word == "lshr" else result
        if word in ("bitcast", "zext", "sext", "trunc", "fpext", "fptrunc"):
            source, target = rest.rsplit(" to ", 1)
            value, type = self.typed(source), _type(target)
            if word == "zext" and value.elem is not I1:
                value = self.unsigned(value)
            return (
                b.bitcast(value, type)
                if word == "bitcast"
                else b.cast(value, type.elem if isinstance(type, VectorType) else type)
            )
        if word in ("call", "br", "fence", "ret", "phi"):
            return getattr(self, f"_{word}")(rest)
        parts = _split(rest)
        if word in ("load", "getelementptr"):
            type, pointer = _type(parts[0]), self.typed(parts[1])
            if word == "load":
                return b.ptr_load(pointer, type)
            return b.ptr_add(pointer, self.typed(parts[2]) * type.size)
        values = list(map(self.typed, parts))
        if word == "store":
            return b.ptr_store(values[1], values[0])
        if word == "shufflevector":
            return b.compute("shuffle", *values[:2], lanes=values[2].value)
        return b.compute(word.removesuffix("element"), *values)

    def _phi(self, rest):
        """It is set on the way here."""

    def _ret(self, rest):
        self.b.ret()

    def _br(self, rest):
        targets = re.findall(r"label (\S+?)(?:,|$)", rest)
        if len(targets) == 1:
            return self.go(targets[0])
        with self.b.scf_if_else(self.typed(_split(rest)[0])) as branches:
            for branch, target in zip(branches, targets, strict=True):
                with branch:
                    self.go(target)
        return None

    def go(self, target):
        pattern = rf"(\S+) = phi ({_TYPE}) .*\[ ([^\[]*), {self.label} \]"
        phis = filter(None, (re.match(pattern, line) for line in self.blocks[target]))
        for name, value in [(m[1], self.value(m[3], _type(m[2]))) for m in phis]:
            self.assign(name, value)
        self.b.set(self.next, list(self.blocks).index(target))

    def _fence(self, rest):
        """Triton's are for LDS alone, so on CDNA they leave direct loads in flight."""
        scope, order = re.fullmatch(r'syncscope\("(\w+)"\) (\w+)', rest).groups()
        if self.gpu.family == "cdna" and (scope, order) == ("workgroup", "release"):
            self.b.invoke_void("llvm.amdgcn.s.waitcnt", self.b.const_i32(_NO_LDS))
        else:
            self.b.emit("llvm.fence", order=order, scope=scope)

    def _call(self, rest):
        b = self.b
        result, name, listed = re.match(
            rf"({_TYPE}) @llvm\.([\w.]+)\((.*)\)", rest
        ).groups()
        args = list(map(self.typed, _split(listed)))
        if not re.search("mfma|wmma", name):
            name = _SUFFIX.sub("", name)
        name = name.replace("raw.ptr.", "raw.").replace(".async.lds", ".lds")
        if name in _REWRITES:
            return _REWRITES[name](self, *args)
        type = None if result == "void" else _type(result)
        return b.emit("invoke", None, args, type=type, name=f"llvm.{name}").result


def _resource(reader, pointer, stride, size, flags):
    b, address = reader.b, reader.b.bitcast(pointer, I64)
    high = b.cast(address >> 32, I32) | stride.value << 16
    return b.vec_pack([b.cast(address, I32), high, b.cast(size, I32), flags], I32)


def _wait_for_marks(reader, left):
    assert left.value == 0
    reader.b.invoke_void("llvm.amdgcn.s.waitcnt", reader.b.const_i32(_NO_LOADS))


def _wave_id(reader):
    thread = reader.b.intrinsic("amdgcn.workitem.id.x", [], I32)
    return thread // reader.gpu.wave_size


_REWRITES = {
    "amdgcn.make.buffer.rsrc": _resource,
    "amdgcn.asyncmark": lambda reader: None,
    "amdgcn.wait.asyncmark": _wait_for_marks,
    "amdgcn.wave.id": _wave_id,
    "usub.sat": lambda reader, x, y: reader.b.select(x > y, x - y, 0),
}


def read_llvm(text, gpu):
    return Reader(text, gpu).read()
