"""JSON and YAML files to plain data that remembers its lines."""
