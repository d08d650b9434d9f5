"""Where does a reward function lead a quick learner?"""
