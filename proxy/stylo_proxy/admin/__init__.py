"""The admin listener: health, readiness, metrics, the REST API and the console."""
