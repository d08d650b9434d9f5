"""How does the car answer its commands?"""
