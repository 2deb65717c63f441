"""Inside a test that starts ranks itself: a process that joins a world tells the supervisor that it is a rank."""
