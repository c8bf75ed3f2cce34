"""Programs that say in comments what they must do.

`// error: code` and `// warning: code` stand on the line of a diagnostic. Each
`// prints: text` is the next line of output when the kernels are run in order.
"""

import re

import cotile
from cotile import ir, lang

_DIAGNOSTIC = re.compile(r"// (error|warning): ([a-z-]+)")
_OUTPUT = re.compile(r"// prints: ?(.*)")


def diagnostics_of(text, **options):
    """The errors and warnings of a source. If it has no error, its IR must verify."""
    try:
        program = lang.read_text(text, "test.co", lang.Options(**options))
    except cotile.CompileError as error:
        return list(error.diagnostics)
    for kernel in program.kernels:
        ir.verify(kernel)
    return list(program.warnings)


def check_diagnostics(text):
    """The source gives just the diagnostics that it names. True if it is valid."""
    expected = [
        (number, severity, code)
        for number, line in enumerate(text.split("\n"), 1)
        for severity, code in _DIAGNOSTIC.findall(line)
    ]
    found = diagnostics_of(text)
    summary = sorted({(d.location.line, d.severity, d.code) for d in found})
    assert summary == sorted(expected), "\n".join(map(str, found))
    assert all(d.hint and d.location.column for d in found)
    return all(d.severity == "warning" for d in found)


def check_output(text, capfd):
    """Run each kernel that has no parameters, and compare what they print."""
    module = cotile.compile(text)
    capfd.readouterr()
    for kernel in module:
        if not kernel.definition.params:
            kernel()
    printed = [line.rstrip() for line in capfd.readouterr().out.splitlines()]
    assert printed == _OUTPUT.findall(text)


def kernel_of(text, **options):
    """The only kernel of a source, compiled."""
    (kernel,) = cotile.compile(text, **options)
    return kernel
