"""The YAML dialect: its keys, and the reader that checks a file against them."""

from .json_schema import json_schema
from .loader import load_config

__all__ = ["json_schema", "load_config"]
