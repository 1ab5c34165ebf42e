"""Writes a definition from PyTorch code. Only a comparison that needs one imports this, and PyTorch with it."""
