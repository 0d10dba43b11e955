"""Providers of the webhook channel."""
