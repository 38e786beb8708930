"""Labels that are probably wrong, ranked: by a run, or else by their neighbours' labels."""
