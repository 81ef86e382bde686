"""Bytes to entries, turns, tool calls, usage and what a resume would send. No paths, no git."""
