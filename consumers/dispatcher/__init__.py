"""Sends deliveries: pull, claim, send, record, then ack or leave for redelivery."""
