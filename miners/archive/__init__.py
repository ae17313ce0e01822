"""GH Archive: hours of public events, read as hints of where to look."""
