"""How names, free text and numbers are spelt in C++."""

from __future__ import annotations

import re

SDK = "hipdnn_flatbuffers_sdk::data_objects"

_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t
    char16_t char32_t class co_await co_return co_yield compl concept const consteval
    constexpr constinit const_cast continue decltype default delete do double
    dynamic_cast else enum explicit export extern false float for friend goto if inline
    int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private
    protected public register reinterpret_cast requires return short signed sizeof
    static static_assert static_cast struct switch template this thread_local throw true
    try typedef typeid typename union unsigned using virtual void volatile wchar_t while
    xor xor_eq
"""
_STANDARD_MACROS = "EOF INFINITY NAN NULL errno"
RESERVED = frozenset(_KEYWORDS.split() + _STANDARD_MACROS.split())


def pascal(name: str) -> str:
    """`seq_len_q` as `SeqLenQ`."""
    words = re.findall(r"[A-Za-z0-9]+", name)
    return "".join(word[0].upper() + word[1:] for word in words)


def camel(name: str) -> str:
    """`seq_len_q` as `seqLenQ`."""
    joined = pascal(name)
    return joined[:1].lower() + joined[1:]


def snake(name: str) -> str:
    """`RMSNormFwd` as `rms_norm_fwd`."""
    word_start = r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])"
    return re.sub(word_start, "_", name).lower()


def unqualified(name: str) -> str:
    """`NodeType::MATMUL` as `MATMUL`."""
    return name.rpartition("::")[2]


def header_name(name: str, suffix: str = ".hpp") -> str:
    return name if "." in name else name + suffix


def string_literal(text: str) -> str:
    """A quoted literal for any text. Octal escapes cannot run into the next digit."""
    pieces = []
    for byte in text.encode(errors="replace"):
        char = chr(byte)
        if char in '"\\?':
            pieces.append(f"\\{char}")
        elif " " <= char <= "~":
            pieces.append(char)
        else:
            pieces.append(f"\\{byte:03o}")
    return f'"{"".join(pieces)}"'


def comment_text(text: str) -> str:
    """One line that can neither end a comment nor carry it into the next line."""
    printable = "".join(char if char.isprintable() else " " for char in text)
    line = " ".join(printable.split())
    line = re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", line)
    # Alone in a comment, these words would pass for the marker of a block.
    line = f"({line})" if re.match(r"opgen( end|/\d+ begin)", line) else line
    return f"{line}." if line.endswith("\\") else line


def number_literal(value: float, cpp_type: str) -> str:
    """`value` as an expression of exactly `cpp_type`."""
    if cpp_type == "bool":
        return "true" if value else "false"
    if cpp_type == "float":
        return f"{float(value)!r}F"
    return f"{cpp_type}{{{integer_literal(int(value))}}}"


def integer_literal(value: int) -> str:
    # The magnitude of the least 64-bit value has no signed literal.
    return "INT64_MIN" if value == -(2**63) else str(value)


def braced(values: tuple[int, ...]) -> str:
    return f"{{{', '.join(map(integer_literal, values))}}}"


def vector_literal(values: tuple[int, ...]) -> str:
    """Parenthesised, so that its commas survive in the arguments of a macro."""
    return f"(std::vector<int64_t>{braced(values)})"
