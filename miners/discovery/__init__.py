"""Finding repositories, and deciding which to track."""
