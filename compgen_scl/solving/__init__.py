"""A saved run at work on a user's own text or picture. The package's top level exports what is public here."""
