"""Kernels that are written for one lane: their rules, host code and portable forms."""
