"""The backend that runs tasks and jobs in a workspace."""
