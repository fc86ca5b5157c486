"""The `push` stage: a new version for the server, if the model is good enough."""
