"""A bash script that holds a standalone C++ file, and builds or runs it."""

from __future__ import annotations

import hashlib
import shlex
from collections.abc import Sequence
from pathlib import Path

from ...arch import AMD_GPUS
from ...backends.nvidia.toolchain import find_tool
from .compiler import LINK_FLAGS, compile_flags, need_rocm, nvcc_library_flags
from .source import HostSource

# It is one function and one call, so that bash has read it all before the program runs
# and may read the same standard input.
_SCRIPT = """\
#!/usr/bin/env bash
# Written by `cotile choreo -gs`. {variable}, CXXFLAGS and LDFLAGS are honoured.
set -euo pipefail

write_source() {{
  cat <<'{end}'
{text}
{end}
}}

usage() {{
  cat <<'END'
usage: bash SCRIPT ACTION
  --execute [ARGS...]       build the program and run it
  --compile-link [FILE]     build the program
  --compile-module [FILE]   build an object file
  --lib [FILE]              build a static library
END
}}

build() {{
  local compiler=${{{variable}:-{compiler}}}
  if ! command -v "${{compiler%% *}}" >/dev/null; then
    echo "error: no C++ compiler '$compiler': install {package}, or set {variable}" >&2
    exit 1
  fi
  write_source >"$folder/host.cpp"
  $compiler {flags} ${{CXXFLAGS:-}} "$folder/host.cpp" "$@" || exit 1
}}

link() {{
  build -o "$1" {link_flags} ${{LDFLAGS:-}}
}}

main() {{
  local name={name}
  folder=$(mktemp -d)
  trap 'rm -rf "$folder"' EXIT
  case ${{1:-}} in
    --execute) link "$folder/$name" && "$folder/$name" "${{@:2}}" ;;
    --compile-link) link "${{2:-$name.exe}}" && echo "${{2:-$name.exe}}" ;;
    --compile-module) build -c -o "${{2:-$name.o}}" && echo "${{2:-$name.o}}" ;;
    --lib)
      build -c -o "$folder/$name.o"
      ${{AR:-ar}} rcs "$folder/lib.a" "$folder/$name.o"
      mv "$folder/lib.a" "${{2:-lib$name.a}}" && echo "${{2:-lib$name.a}}" ;;
    -h | --help) usage ;;
    *) usage >&2; return 2 ;;
  esac
}}

main "$@"; exit
"""


def write_script(source: HostSource, flags: Sequence[str]) -> str:
    """`source` is standalone, and `flags` go to the compiler."""
    digest = hashlib.sha256(source.text.encode(errors="surrogateescape")).hexdigest()
    tools, linking = (
        {"variable": "CXX", "compiler": "c++", "package": "g++"},
        [*LINK_FLAGS],
    )
    if source.arch in AMD_GPUS:
        rocm = need_rocm(source)
        compiler = shlex.quote(rocm.clang)
        tools = {"variable": "HIPCXX", "compiler": compiler, "package": "ROCm"}
        linking += rocm.link_flags
    elif source.arch:
        nvcc = find_tool("nvcc")
        compiler = shlex.quote(str(nvcc or "nvcc"))
        tools = {"variable": "NVCC", "compiler": compiler, "package": "CUDA"}
        linking += nvcc_library_flags(nvcc) if nvcc else ()
    return _SCRIPT.format(
        **tools,
        end=f"END_{digest[:16]}",
        text=source.text,
        flags=shlex.join([*compile_flags(source), *flags]),
        link_flags=shlex.join(linking),
        name=shlex.quote(Path(source.name).stem),
    )
