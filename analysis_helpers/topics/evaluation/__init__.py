"""How did the laps go, and why was one faster than another?"""
