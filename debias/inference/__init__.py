"""From weights and influence functions to intervals and tests."""
