"""Running conversions away from the event loop, in a thread or in a pool of processes."""
