"""PostgreSQL: named SQL, and the one place that encrypts and decrypts."""
