"""One HTML file that shows a result to a reader who knows no Python."""
