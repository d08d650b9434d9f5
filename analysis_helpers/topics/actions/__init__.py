"""Which actions does it use, and does the action space fit?"""
