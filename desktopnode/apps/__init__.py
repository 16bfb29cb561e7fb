"""The command and the dashboard. They use the public API alone, as any app would."""
