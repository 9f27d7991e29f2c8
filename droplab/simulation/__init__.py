"""Run gradient descent with dropout, on plain arrays and with no formula from the theory."""
