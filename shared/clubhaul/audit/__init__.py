"""Read, verify and replay a history of events, wherever it is kept. Nothing here reaches a server."""
