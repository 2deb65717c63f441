"""What is decided when ctest starts: devices, costs and shards. CTest does the scheduling."""
