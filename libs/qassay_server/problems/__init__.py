"""Turns a request's script or circuit into a problem, for the services that analyse one."""
