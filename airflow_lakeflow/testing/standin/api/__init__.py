"""The stand-in's HTTP server and its routes."""
