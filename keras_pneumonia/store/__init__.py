"""What is kept on disk: model folders, their cards and versions, and run folders."""
