"""The order and the steps in which jobs move."""
