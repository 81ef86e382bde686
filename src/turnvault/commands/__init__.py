"""One typed function per command. Each returns data and never prints."""
