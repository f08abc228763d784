"""A reader's own copy of the course."""
