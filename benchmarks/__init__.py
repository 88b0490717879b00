"""The asv suite, and scripts that time fastproper beside its peers."""
