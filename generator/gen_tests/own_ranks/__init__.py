"""Inside a test on simulated GPUs: its supervisor hears of the ranks that it starts itself."""
