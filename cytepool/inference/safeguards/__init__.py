"""Each way in which CytePool departs from R to keep false discoveries rare."""
