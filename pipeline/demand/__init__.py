"""From station counts to a fitted model, its surface, its scores and site scores."""
