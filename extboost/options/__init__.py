"""Every option, defined once for the command line and for Python. Nothing here imports a heavy library."""
