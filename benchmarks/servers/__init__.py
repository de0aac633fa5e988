"""Each contender runs in processes of its own, which sleep on a socket until it is their turn."""
