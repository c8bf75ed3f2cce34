"""The CPU runtime library, written in low IR over libc and pthreads.

`library.build_library` gives its functions, and `entry.build_entry` joins a kernel to
them. They are imported on their own, so that loading cached code needs neither.
"""
