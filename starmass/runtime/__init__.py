"""The store, checkpoints, files, progress and resource limits."""
