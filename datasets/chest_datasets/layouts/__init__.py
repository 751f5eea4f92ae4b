"""One module for each way that labelled images are laid out."""
