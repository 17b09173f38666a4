"""Copying a workspace's jobs, runs and sources into a folder."""
