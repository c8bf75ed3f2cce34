"""What the runtime library takes from the C library of a 64-bit POSIX system."""

from __future__ import annotations

from ....ir import I32, I64, PTR
from ..structs import Array
from .function import Function

# Room for a mutex, a condition variable or thread attributes on any supported system.
OPAQUE = Array(I64, 8)
SIGSET_BYTES = 128
MADV_HUGEPAGE = 14

calloc = Function("calloc", (I64, I64), PTR)
fflush = Function("fflush", (PTR,), I32)
free = Function("free", (PTR,))
getpid = Function("getpid", (), I32)
madvise = Function("madvise", (PTR, I64, I32), I32)
memcpy = Function("memcpy", (PTR, PTR, I64), PTR)
memset = Function("memset", (PTR, I32, I64), PTR)
mmap = Function("mmap", (PTR, I64, I32, I32, I32, I64), PTR)
mprotect = Function("mprotect", (PTR, I64, I32), I32)
munmap = Function("munmap", (PTR, I64), I32)
posix_memalign = Function("posix_memalign", (PTR, I64, I64), I32)
realloc = Function("realloc", (PTR, I64), PTR)
sched_yield = Function("sched_yield", (), I32)
sigdelset = Function("sigdelset", (PTR, I32), I32)
sigfillset = Function("sigfillset", (PTR,), I32)
strlen = Function("strlen", (PTR,), I64)
strstr = Function("strstr", (PTR, PTR), PTR)

attr_destroy = Function("pthread_attr_destroy", (PTR,), I32)
attr_init = Function("pthread_attr_init", (PTR,), I32)
attr_setstacksize = Function("pthread_attr_setstacksize", (PTR, I64), I32)
cond_init = Function("pthread_cond_init", (PTR, PTR), I32)
cond_signal = Function("pthread_cond_signal", (PTR,), I32)
cond_wait = Function("pthread_cond_wait", (PTR, PTR), I32)
getspecific = Function("pthread_getspecific", (I64,), PTR)
key_create = Function("pthread_key_create", (PTR, PTR), I32)
mutex_init = Function("pthread_mutex_init", (PTR, PTR), I32)
mutex_lock = Function("pthread_mutex_lock", (PTR,), I32)
mutex_unlock = Function("pthread_mutex_unlock", (PTR,), I32)
setspecific = Function("pthread_setspecific", (I64, PTR), I32)
sigmask = Function("pthread_sigmask", (I32, PTR, PTR), I32)
thread_create = Function("pthread_create", (PTR, PTR, PTR, PTR), I32)
