"""Generates a hipDNN operation from a YAML file. `cotile opgen` is the interface.

YAML -> `config` (typed keys) -> `resolve` (a checked `model.Operation`) -> `outputs`
(whole files) and `fragments` (additions to shared files) -> a folder, or a `tree`.
"""

__all__: list[str] = []
