"""The names that a library, its kernels and their parameters have in C."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ..diagnostics import CompileError, Diagnostic

# Every library has these functions, after its own name.
OWN_FUNCTIONS = (
    *("abi_version", "last_error", "cpu_variant", "get_num_threads"),
    *("set_num_threads", "free", "call"),
)

_KEYWORDS = """
alignas alignof and and_eq asm auto bitand bitor bool break case catch char class
co_await co_return co_yield compl concept const const_cast consteval constexpr constinit
continue contract_assert decltype default delete do double dynamic_cast else enum
explicit export extern false float for friend goto if inline int long mutable namespace
new noexcept not not_eq nullptr operator or or_eq private protected public register
reinterpret_cast requires restrict return short signed sizeof static static_assert
static_cast struct switch template this thread_local throw true try typedef typeid
typename typeof typeof_unqual union unsigned using virtual void volatile while xor
xor_eq
"""
_USUAL_MACROS = """
BUFSIZ EOF I INFINITY NAN NULL complex errno imaginary linux noreturn stderr stdin
stdout unix
"""
_RESERVED = {*_KEYWORDS.split(), *_USUAL_MACROS.split()}
_RESERVED_FORMS = re.compile(r"\w+_t|(cotile|COTILE)_\w*[^_]|[A-Z0-9_]+_(MAX|MIN)")
# An export of such a name would hide one of the system's headers or libraries.
_SYSTEM = """
aio alloca assert complex cpio ctype dirent dlfcn elf endian err errno error execinfo
fcntl features fenv float fnmatch ftw getopt glob grp iconv inttypes iso646 langinfo
libgen libintl limits link locale malloc math memory mqueue netdb poll pthread pwd regex
sched search semaphore setjmp signal spawn stdalign stdarg stdatomic stdbit stdbool
stdckdint stddef stdint stdio stdlib stdnoreturn string strings syscall syslog tar
termios tgmath threads time uchar ucontext unistd utime wchar wctype wordexp
atomic c dl gcc gcc_s m rt
"""
_TARGETS = ("shared", "static")
_TAKEN = {*_SYSTEM.split(), *_TARGETS}


def _is_library_name(name: object) -> bool:
    return (
        isinstance(name, str)
        and re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,99}", name) is not None
        and name.lower().partition("_")[0] != "cotile"
        and name not in _TAKEN
    )


def library_name(given: str | None, stem: str | None) -> str:
    """The `given` name, or else one that follows the `stem` of the only file."""
    if given is None:
        usual = re.sub(r"\W", "_", stem or "", flags=re.ASCII)
        return usual if _is_library_name(usual) else "kernels"
    if not _is_library_name(given):
        hint = (
            "start with a letter but not with cotile, use up to 100 letters, digits "
            f"and underscores, and avoid {', '.join(_TARGETS)} and the names of the "
            "system's headers and libraries, such as math, signal and m"
        )
        message = f"a library cannot be called {given!r}"
        raise CompileError(Diagnostic("bad-option", message, hint=hint))
    return given


def c_names(wanted: Iterable[str], taken: Iterable[str]) -> list[str]:
    """Distinct identifiers. One that is reserved or `taken` gains underscores."""
    names: list[str] = []
    used = set(taken)
    for given in wanted:
        name = re.sub(r"\W", "_", given, flags=re.ASCII)
        if not re.match(r"[A-Za-z]|_[a-z0-9]", name):
            name = f"p{name}"
        if name in _RESERVED or _RESERVED_FORMS.fullmatch(name):
            name += "_"
        while name in used:
            name += "_"
        used.add(name)
        names.append(name)
    return names
