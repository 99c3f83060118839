"""What every command shares: errors, findings, reports, options and settings."""
