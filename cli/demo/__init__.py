"""`tocsin demo`: the whole pipeline on loopback, with its own servers and receivers."""
