"""Did the job start, why did it stop, and did the simulator keep up?"""
