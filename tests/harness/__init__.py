"""Real servers, real Tocsin processes, and the far ends that they send to."""
