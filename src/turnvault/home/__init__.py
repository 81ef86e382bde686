"""The client's folder, and where our own files go."""
