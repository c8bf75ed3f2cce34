"""Write the last section of docs/ir.md from the op declarations."""

from pathlib import Path

from cotile.ir.declare import OPS

PAGE = Path(__file__).parents[1] / "docs/ir.md"
MARKER = "<!-- The rest of this page is written by tools/update_op_table.py. -->\n"


def describe_attribute(name, attr):
    kind = " / ".join(map(str, attr.choices)) or attr.kind
    if attr.default is False:
        return f"`{name}` (flag)"
    default = "" if attr.default is None else f", default {attr.default!r}"
    return f"`{name}` ({kind}{default})"


def row(op):
    result = "stated" if op.result == "given" else op.result
    traits = [
        op.effect.name.lower(),
        f"{'derived' if callable(result) else result} result" if result else "",
        "collective" * op.collective,
        "convergent" * op.convergent,
        "terminator" * op.terminator,
        *(f"region `{name}`" for name in op.regions),
    ]
    cells = [
        f"`{op.name}`",
        " ".join(f"`{word}`" for word in op.signature.split()),
        ", ".join(describe_attribute(*item) for item in op.attrs.items()),
        ", ".join(filter(None, traits)),
        op.doc,
    ]
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n"


def updated_page():
    # The other ops with a dot in their names are private to one back end.
    public = [op for op in OPS.values() if "." not in op.name.removeprefix("amd.")]
    rows = [row(op) for op in sorted(public, key=lambda op: "." in op.name)]
    head = (
        "\n| Op | Operands | Attributes | Traits | Meaning |\n|---|---|---|---|---|\n"
    )
    return PAGE.read_text().partition(MARKER)[0] + MARKER + head + "".join(rows)


if __name__ == "__main__":
    PAGE.write_text(updated_page())
