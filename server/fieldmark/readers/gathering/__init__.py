"""Posts, profiles and avatars, gathered into one account per author."""
