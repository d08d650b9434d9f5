"""What does a reward function pay for?"""
