"""Does again what the journal has and a restored database lacks."""
