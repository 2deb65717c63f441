"""How any part of a warm start gives up."""


class ColdStart(Exception):
    """The rank has to be a new interpreter. The text says why, for the closing line."""
