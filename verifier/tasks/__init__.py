"""Work on stored tasks: their images, rechecks, upgrades and releases."""
