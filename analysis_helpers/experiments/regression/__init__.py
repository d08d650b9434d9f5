"""Did a change alter a trace?"""
