"""The one training loop, its metrics and its run folders. Private."""
