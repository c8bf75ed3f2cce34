// CMake precompiles headers only for a target, and a target needs a source.
