"""Finding the chest in a picture, and deciding whether to answer."""
