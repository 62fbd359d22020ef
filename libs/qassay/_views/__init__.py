"""The typed views that results of several kinds share."""
