"""What all packages share: records, settings, errors, git and patches."""
