"""`run`: step a combustor through time, and judge what it does."""
