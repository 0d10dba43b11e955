"""JetStream: the connection, the streams, the one pull loop, and publishing."""
