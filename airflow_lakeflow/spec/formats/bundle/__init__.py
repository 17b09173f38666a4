"""Bundles, resolved as the Databricks CLI does. Source: https://github.com/databricks/cli/tree/main/bundle."""
