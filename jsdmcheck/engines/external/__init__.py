"""Other people's engines: programs, R packages and Python plug-ins. See docs/engines.md."""
