"""Runs CUDA code on a CPU."""
