"""Which model is better, and where?"""
