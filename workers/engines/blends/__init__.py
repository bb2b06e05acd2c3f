"""A blend's jobs: one member on one fold, and the weighing of all."""
