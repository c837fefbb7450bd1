"""The lessons, one to a file. viz/app/pages/lessons.py puts them in order."""
