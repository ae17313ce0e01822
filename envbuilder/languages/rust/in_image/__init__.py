"""Programs that run inside Rust images. The splitter shares `outline` and `cfg` with them."""
