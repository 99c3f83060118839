"""Whether code forecasts."""
