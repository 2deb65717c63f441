"""What any part may use: messages, files, processes. It knows nothing of lists or tests."""
