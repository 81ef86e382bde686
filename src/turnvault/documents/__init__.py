"""A session as one Markdown or HTML file, in which nothing from the transcript can run or load."""
