"""Providers. Each makes one attempt and says how it went; none sleeps, acks or stores."""
