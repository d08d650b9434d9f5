"""Where does it lose time, and where does it go off?"""
