"""What does the model see, and how does that decide its action?"""
