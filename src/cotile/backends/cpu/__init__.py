"""The CPU back end. `pipeline.py` lists its passes."""
