"""Every session, on disk or archived, behind one interface."""
