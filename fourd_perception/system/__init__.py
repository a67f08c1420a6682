"""What the package needs of the operating system: files, cache folders and the allocator."""
