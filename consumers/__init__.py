"""The running loops: router, dispatcher and scheduler."""
