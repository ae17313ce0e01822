"""How installs reach package mirrors: their addresses, the relay, and the probe of an outage."""
