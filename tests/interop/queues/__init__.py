"""Share groups and their dead letters, with real clients."""
