"""The C++ around kernels: building it, loading it, and running its `main()`.

`include/` holds the headers that every host sees. `standin/` takes the place of CUDA's
on targets whose device memory is the host's.
"""

from .source import HostSource, write_source

__all__ = ["HostSource", "write_source"]
