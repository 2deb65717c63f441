"""All that the checks need of a framework. Each one's part is imported only when it is in use."""
