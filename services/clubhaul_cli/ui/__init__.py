"""A read-only view of a history in the browser. Pages are made on the server, and hold no script."""
