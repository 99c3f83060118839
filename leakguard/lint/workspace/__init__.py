"""The files of a project: finding and reading them, their imports, their configs, and the cache."""
