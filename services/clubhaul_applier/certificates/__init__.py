"""Serving certificates for an extension's Services, and their callers' trust."""
