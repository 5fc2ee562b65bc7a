"""The routes under /api/v1. They are a public interface: within a version, fields are added and never taken away."""
