"""Reading and editing agents that Python code declares, whatever the framework."""
