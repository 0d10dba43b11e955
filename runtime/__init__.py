"""What every process needs: the clock, logs, metrics, the egress policy and the HTTP transport."""
