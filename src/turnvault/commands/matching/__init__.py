"""The rules that decide what matches. They see records and nothing of the index."""
