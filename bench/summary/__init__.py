"""Turns stored results into the table and the chart of docs/performance.md."""
