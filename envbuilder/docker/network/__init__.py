"""How installs reach package mirrors: the relay that holds secrets, and the control."""
