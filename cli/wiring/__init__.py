"""Puts processes together: connections, workers and the embedded servers."""
