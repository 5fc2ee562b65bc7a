"""The audit of a whole site: its pages' comparisons, grouped by cause, with a baseline and reports."""
