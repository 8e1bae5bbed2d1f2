"""The rubric pool: criteria that keep the diagnosis current. They never change a score."""
