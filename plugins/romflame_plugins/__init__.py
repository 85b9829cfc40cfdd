"""The flame types and trainers that come with romflame, registered like any other plugin."""
