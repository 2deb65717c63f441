"""What this process is and does, for any code in it to read."""

from __future__ import annotations

# The case whose own function is running, or its setUp or tearDown. Blank in fixtures, which may serve several cases.
body = ""
# Whether this is a rank that we started, a fork of one, or a warm parent of such ranks.
is_rank = False
# The process that we started to run the test's modules or its script, if this is that one or a fork of it.
pid_of_the_test = 0
# A test may clear its environment.
env_at_start: dict[str, str] = {}
