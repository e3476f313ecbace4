"""The only room that knows aiokafka. Whatever goes wrong in it is raised as Unavailable."""
