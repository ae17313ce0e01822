"""Arguments in, tables and progress out. Commands import what they need when they run."""
