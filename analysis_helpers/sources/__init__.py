"""List and read bytes from folders, files, archives and S3."""
