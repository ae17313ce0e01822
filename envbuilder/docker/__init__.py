"""Images and containers: all that talks to Docker."""
