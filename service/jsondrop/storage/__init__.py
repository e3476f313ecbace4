"""The only room that knows aiobotocore. Whatever goes wrong in it is raised as Unavailable."""
