"""Dynamic value references, such as `{{job.run_id}}`, and the parameters and values behind them."""
