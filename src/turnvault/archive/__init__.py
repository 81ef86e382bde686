"""The git store: snapshots in, any version out."""
