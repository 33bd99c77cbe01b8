"""The bundle format, and loading a bundle onto a back end."""
