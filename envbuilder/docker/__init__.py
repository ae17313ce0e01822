"""Images and containers: all the code that talks to Docker or Podman."""
