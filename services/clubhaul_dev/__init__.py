"""The local stack: real servers on loopback, with no Docker and no root."""
