"""What line and action space would suit this car?"""
