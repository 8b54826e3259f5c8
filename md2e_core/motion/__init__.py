"""What moved between two pictures, and depth carried along with it."""
