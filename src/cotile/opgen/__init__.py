"""Generates a hipDNN operation from a YAML file. `cotile opgen` is the interface.

YAML -> `config` (typed keys) -> `resolve` (a checked `model.Operation`) -> `outputs`
(whole files) and `pieces` (additions to shared files) -> a `folder`, or a `tree`.
Both go through a `workspace`, which writes everything or nothing.
"""

__all__: list[str] = []
