"""The C tables of a library's variants and kernels. c/tables.h has their types."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ..arch import AMD_GPUS
from ..backends.cpu.abi import MAX_THREADS, REPORT, Refusal, dtype_number
from ..diagnostics import Diagnostic, Location
from ..ir import KernelDef, TensorType, Type
from ..ir.types import MAX_RANK, element_of
from ..runtime.cpu.reports import describe_report
from ..runtime.gpu.code import Image
from ..runtime.gpu.vendors import AMD, Vendor
from ..runtime.hip.driver import copier_hsaco
from ..runtime.host.spelling import quote as quote_cpp
from .compiling import Code, Compiled, without_folder
from .features import cpuid_masks, saved_state
from .variants import Variant

_STATUSES = {
    "out-of-memory": "COTILE_OUT_OF_MEMORY",
    "unsupported-cpu": "COTILE_UNSUPPORTED",
    "wrong-gpu": "COTILE_UNSUPPORTED",
    "driver-error": "COTILE_DRIVER_ERROR",
    "grid-size": "COTILE_BAD_ARGUMENT",
    "block-size": "COTILE_BAD_ARGUMENT",
}
_OCTAL = [f"\\{byte:o}" for byte in range(256)]


def _quote(text: str) -> str:
    return quote_cpp(text).replace("??", "?\\?")


def _braces(*items: object) -> str:
    return f"{{{', '.join(map(str, items))}}}"


def _place(location: Location) -> tuple[str, int, int]:
    file, line, column = without_folder(location)[:3]
    return _quote(file), line, column


def _report(found: Diagnostic) -> str:
    status = _STATUSES.get(found.code, "COTILE_CHECK_FAILED")
    if found.code.startswith("argument-"):
        status = "COTILE_BAD_ARGUMENT"
    if found.severity != "error":
        status = "COTILE_OK"
    texts = map(_quote, (found.code, "", found.hint))
    return _braces(status, *texts, *_place(found.location))


def _refusals(held: str) -> list[str]:
    """In order from -1 down. Some usual hints are for those who have Python."""
    hints = {
        Refusal.WRONG_GPU: f"export for this GPU too; the library holds {held}",
        Refusal.DRIVER_ERROR: "run the kernel's source with --emulate, to find a fault",
    }
    rows = []
    for refusal in sorted(Refusal, reverse=True):
        packed = REPORT.pack(site=refusal, argument=-1)
        found = describe_report(packed, KernelDef(""), ())
        rows.append(_report(replace(found, hint=hints.get(refusal, found.hint))))
    return rows


def _result(type: Type | None) -> tuple[object, ...]:
    if type is None:
        return "NO_RESULT", 0, 0
    rank = type.rank if isinstance(type, TensorType) else "SCALAR_RESULT"
    return rank, dtype_number(element_of(type)), element_of(type).size


class _Tables:
    """Definitions of which equal ones are made once."""

    def __init__(self, entries: Mapping[bytes, str]) -> None:
        self._entries = entries
        self._names: dict[str, str] = {}

    def text(self) -> str:
        return "\n".join(form.replace("@", n, 1) for form, n in self._names.items())

    def define(self, form: str) -> str:
        """The name that stands for the first @ of a declaration."""
        return self._names.setdefault(form, f"table{len(self._names)}")

    def array(self, type: str, rows: Iterable[str]) -> str:
        body = "".join(f"  {row},\n" for row in rows)
        return self.define(f"static const {type} @[] = {{\n{body}}};") if body else "0"

    def blob(self, content: bytes) -> str:
        """It ends in a zero byte, and is aligned, as a driver reads it in place."""
        if not content:
            return "0"
        text = "".join(map(_OCTAL.__getitem__, content))
        return self.define(f'static const _Alignas(64) char @[] = "{text}";')

    def vendor(self, vendor: Vendor) -> str:
        connect = self.define(f'Connect @ PRIVATE("cotile_{vendor.api}_connect");')
        hint = f"run on a machine with an {vendor.name} GPU and {vendor.requirement}"
        fields = _braces(*map(_quote, (vendor.name, vendor.variable, hint)), connect)
        return "&" + self.define(f"static const Vendor @ = {fields};")

    def variant(self, variant: Variant) -> str:
        masks = [*cpuid_masks(variant.cpu), (0, 0, 0, 0)]
        features = self.array("Feature", (_braces(*map(hex, mask)) for mask in masks))
        is_amd = variant.vendor == AMD
        return _braces(
            *map(_quote, (variant.name, variant.family)),
            *(features, hex(saved_state(variant.cpu))),
            self.vendor(variant.vendor) if variant.vendor else 0,
            self.blob(copier_hsaco(AMD_GPUS[variant.name]) if is_amd else b""),
            0,
        )

    def image(self, image: Image) -> str:
        codes = self.blob(image.binary), self.blob(image.text.encode(errors="replace"))
        facts = _quote(image.target), image.chip, int(image.exact), "{0}"
        return "&" + self.define(f"static Image @ = {_braces(*codes, *facts)};")

    def code(self, code: Code) -> str:
        symbol = self._entries[code.host.binary]
        return _braces(
            self.define(f'Entry @ __asm__("{symbol}");'),
            self.array("cotile_report", map(_report, code.host.sites)),
            self.image(code.image) if code.image else 0,
            int(code.synchronous),
        )

    def kernel(self, kernel: Compiled) -> str:
        entry = kernel.entry
        params = (
            _braces(
                _quote(param.name),
                int(isinstance(param.type, TensorType)),
                _braces(*_place(param.loc)),
            )
            for param in entry.params
        )
        return _braces(
            *(_quote(entry.name), _braces(*_place(entry.loc))),
            *(len(entry.params), self.array("Param", params)),
            *_result(entry.result_type),
            self.array("Code", map(self.code, kernel.codes)),
        )


def write_tables(
    library: str,
    variants: Sequence[Variant],
    kernels: Sequence[Compiled],
    entries: Mapping[bytes, str],
) -> str:
    """The library's main C file. `entries` has the symbol of each kernel's object."""
    tables, held = _Tables(entries), ", ".join(variant.name for variant in variants)
    arrays = {
        "Variant variants": list(map(tables.variant, variants)),
        "const Kernel kernels": list(map(tables.kernel, kernels)),
        "const cotile_report refusals": _refusals(held),
    }
    numbers = {
        "VARIANT_COUNT": len(variants),
        "KERNEL_COUNT": len(kernels),
        "MAX_THREADS": MAX_THREADS,
        "MAX_RANK": MAX_RANK,
        "WRONG_GPU": int(Refusal.WRONG_GPU),
    }
    lines = [
        "#define _GNU_SOURCE",
        f"#define LIBRARY {_quote(library)}",
        f"#define PUBLIC(name) {library}_##name",
        f"#define HELD {_quote(held)}",
        '#include "tables.h"',
        f"enum {_braces(*(f'{name} = {n}' for name, n in numbers.items()))};",
        tables.text(),
        *(f"static {name}[] = {_braces(*rows)};" for name, rows in arrays.items()),
        '#include "library.h"\n',
    ]
    return "\n".join(lines)
