"""The reward lab's controls and views."""
