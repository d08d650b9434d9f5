"""What happened in one episode?"""
