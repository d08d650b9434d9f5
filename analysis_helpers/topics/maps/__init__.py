"""What happens where on the track?"""
