"""What a host uses of its machine: files, mounts, file events and settings files."""
