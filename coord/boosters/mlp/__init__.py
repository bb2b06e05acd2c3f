"""A neural network. PyTorch trains it, and NumPy is enough to predict with it."""
