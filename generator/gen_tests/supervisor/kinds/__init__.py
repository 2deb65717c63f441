"""A class for each kind of job, with all that differs between them."""
