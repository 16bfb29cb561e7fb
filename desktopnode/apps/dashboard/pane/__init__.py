"""The pane under the table, and what it can show of the selected row."""
