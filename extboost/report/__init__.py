"""One self-contained web page about a model, and the training that made it."""
