"""HTTP/1.1 on both sides of the gateway, parsed by llhttp. Bytes are forwarded, never decoded."""
