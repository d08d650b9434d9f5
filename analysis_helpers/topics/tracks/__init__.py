"""Does the model drive as well on each of its tracks and directions?"""
