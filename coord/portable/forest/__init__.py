"""The engine that predicts with any booster's trees. kernel.ll says how."""
