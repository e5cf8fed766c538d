"""The web console, as the binary serves it, driven in Chromium."""
