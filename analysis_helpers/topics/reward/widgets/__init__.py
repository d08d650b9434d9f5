"""The reward lab's controls and views."""

from analysis_helpers.topics.reward.widgets.lab import RewardLab as RewardLab
