"""The one client of a workspace's REST API, and what is done with it."""
