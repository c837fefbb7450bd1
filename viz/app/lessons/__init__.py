"""The lessons, one to a file. They are plain data, and viz/app/pages/lessons.py shows them."""
