"""Inside a test on simulated GPUs: what it starts is simulated too, and its ranks start as fast as ours."""
