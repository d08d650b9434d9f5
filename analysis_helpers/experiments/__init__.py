"""Coach, Ray Tune and Stable-Baselines3 experiments."""
