"""The SavedModel contract, its loader, the client and the embedded server."""
