"""A small site to try the gateway on."""
