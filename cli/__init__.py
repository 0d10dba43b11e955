"""The `tocsin` command. Commands parse, call an operation and present."""
