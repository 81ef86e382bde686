"""Answers as tables and readable text."""
