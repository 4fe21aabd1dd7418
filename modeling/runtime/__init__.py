"""Execution shared by both models: precision, the thread pool and encoder batching."""
