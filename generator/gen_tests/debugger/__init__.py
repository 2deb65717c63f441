"""The terminal's side of debugging a test. The side of its processes is in rank/debugger."""
