"""Importing Locust patches the standard library, so pytest must collect nothing here."""

collect_ignore_glob = ["*"]
