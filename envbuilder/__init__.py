"""From a commit to an image, and the sandbox and runner that use it."""
