"""What every layer may use: limits, the environment, logs and plain documents."""
