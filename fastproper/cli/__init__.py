"""The fastproper command."""
